// One segment: its source, the box in which its draft is corrected, its doubts, and its words' alternatives.

import { ask, askJson } from "./api.js";

const TYPING_PAUSE_MS = 300;

export function inLanguage(element, language) {
  element.lang = language.code;
  element.dir = language.direction;
  return element;
}

function element(name, text = "") {
  return Object.assign(document.createElement(name), { textContent: text });
}

// A quoted word is isolated, or one in a right-to-left script would take its neighbours' places.
function doubtItem(doubt) {
  const item = element("li");
  item.append(...doubt.split(/(?<=“)([^”]*)/).map((part, n) => (n % 2 ? element("bdi", part) : part)));
  return item;
}

export class Row {
  #saving = Promise.resolve(true);
  #typing;

  // `found` is a row from api/drafts. `events` has `next(row)`, `saved(row)` and `forget(row)`.
  constructor(found, number, source, target, events) {
    Object.assign(this, { source, target, events });
    this.item = document.getElementById("row").content.firstElementChild.cloneNode(true);
    const part = (selector) => this.item.querySelector(selector);
    [this.box, this.words, this.state, this.doubts] = ["textarea", ".words", ".state", ".doubts"].map(part);
    Object.assign(inLanguage(part(".source"), source), { textContent: found.source, id: `source-${number}` });
    this.doubts.id = `doubts-${number}`;
    inLanguage(this.box.parentElement, target);
    this.words.dir = source.direction;
    this.box.setAttribute("aria-labelledby", `source-${number}`);
    this.box.setAttribute("aria-describedby", `doubts-${number}`);
    this.redraft(found);

    this.box.addEventListener("input", () => this.#typed());
    this.item.addEventListener("keydown", (event) => this.#pressed(event));
    part(".save").addEventListener("click", () => this.#saveAndGoOn(true));
    part(".forget").addEventListener("click", () => events.forget(this));
  }

  get text() {
    return this.box.value.replace(/\s*\n\s*/g, " ").trim();
  }

  get changed() {
    return this.text !== this.stored.trim();
  }

  // What the document needs besides the draft.
  get correction() {
    return this.text === this.found.text.trim() ? "" : this.text;
  }

  open() {
    this.item.classList.add("current");
    this.#offerWords();
  }

  close() {
    this.item.classList.remove("current");
  }

  // Resolves to whether the text is on the disk. Saves go one at a time, so that the last one stands.
  save(evenUnchanged = false) {
    this.#saving = this.#saving.then(() => (this.changed || evenUnchanged ? this.#send(this.text) : true));
    return this.#saving;
  }

  // What is typed and not yet saved stays in the box.
  redraft(found) {
    const typed = this.found && this.changed;
    Object.assign(this, { found, stored: found.text, confirmed: found.remembered });
    this.doubts.replaceChildren(...found.doubts.map(doubtItem));
    this.item.classList.toggle("doubted", found.doubts.length > 0);
    this.#write(typed ? this.box.value : found.text);
  }

  // Resolves to the translation that was taken out of the memory. It waits its turn among the saves.
  async forget() {
    this.box.focus();
    this.confirmed = false; // The button goes at once, since a second click would remove an earlier translation too.
    this.#show();
    const fields = { source: this.found.source, to: this.target.code };
    const request = this.#saving.then(() => askJson("corrections", fields, "DELETE"));
    this.#saving = request.catch(() => null).then(() => true);
    return (await request).removed;
  }

  // Another row with the same source was saved.
  follow(text) {
    if (this.changed) return;
    Object.assign(this, { stored: text, confirmed: true });
    this.#write(text);
  }

  async #send(translation) {
    try {
      if (!translation) throw new Error("Type a translation, or press Esc.");
      this.state.textContent = "Saving…";
      await ask("corrections", { source: this.found.source, translation, to: this.target.code });
    } catch (error) {
      this.#show(`Not saved. ${error.message}`);
      return false;
    }
    Object.assign(this, { stored: translation, confirmed: true });
    this.#show();
    this.events.saved(this);
    return true;
  }

  async #saveAndGoOn(evenUnchanged) {
    this.events.next(this);
    if (!(await this.save(evenUnchanged))) this.item.scrollIntoView({ block: "nearest" });
  }

  #pressed(event) {
    if (event.isComposing || event.keyCode === 229) return; // The key belongs to an input method.
    if (event.key === "Enter" && event.target === this.box) {
      event.preventDefault();
      this.#saveAndGoOn(event.ctrlKey || event.metaKey);
    } else if (event.key === "Escape") {
      this.box.value = this.stored;
      this.box.focus();
      this.#typed();
    }
  }

  #typed() {
    this.#show();
    this.words.inert = true; // They are for the text as it was.
    clearTimeout(this.#typing);
    this.#typing = setTimeout(() => this.#offerWords(), TYPING_PAUSE_MS);
  }

  #write(text) {
    this.box.value = text;
    this.#show();
  }

  #show(failure) {
    const saved = this.confirmed && !this.changed && !failure;
    this.box.parentElement.dataset.text = this.box.value;
    this.item.classList.toggle("saved", saved);
    this.state.textContent = failure ?? (saved ? "Saved" : this.changed ? "Not saved yet" : "");
  }

  async #offerWords() {
    const translation = this.box.value;
    if (translation === this.offeredFor) {
      this.words.inert = false;
      return;
    }
    this.words.inert = true;
    const fields = { source: this.found.source, translation, to: this.target.code };
    const found = await askJson("words", fields).catch(() => null);
    if (translation !== this.box.value || translation === this.offeredFor) return;
    this.words.replaceChildren(...(found?.words ?? []).map((word) => this.#chooser(word, found.parts)));
    this.words.inert = false;
    this.offeredFor = found && translation;
  }

  #chooser(word, parts) {
    const label = element("label");
    const select = inLanguage(element("select"), this.target);
    select.append(...word.options.map((option) => new Option(option.trim() || "–", option)));
    select.addEventListener("change", () => {
      parts[word.part] = select.value;
      this.#write((this.offeredFor = parts.join("")));
    });
    label.append(inLanguage(element("span", word.source), this.source), select);
    return label;
  }
}
