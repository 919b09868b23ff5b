// The page: a text or a document in, a row for each segment, and the translation out.

import { ask, askJson } from "./api.js";
import { inLanguage, Row } from "./row.js";

const POLL_MS = 1000;
const byId = (id) => document.getElementById(id);

let server; // What api/state gave.
let work = { rows: [] }; // The upload that is on the screen, and its rows.
let current; // The row that has the focus, or had it last.
let requests = 0;

function say(text, failed = false) {
  byId("message").textContent = text;
  byId("message").classList.toggle("failed", failed);
}

async function reporting(action) {
  try {
    await action();
  } catch (error) {
    say(error.message, true);
  }
}

function on(target, type, action) {
  target.addEventListener(type, (event) => reporting(() => action(event)));
}

function languages(to = byId("direction").value) {
  return [server.languages.find(({ code }) => code !== to), server.languages.find(({ code }) => code === to)];
}

function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

async function saveAll() {
  return (await Promise.all(work.rows.map((row) => row.save()))).every(Boolean);
}

// `upload` has the fields that name a document to the server.
async function translate(upload) {
  if (upload.file.size > server.largest) {
    throw new Error(`${upload.file.name} is over ${server.largest / 1e6} MB, which is the limit. Split it.`);
  }
  const request = ++requests;
  say("Translating…");
  await saveAll();
  const { rows, notices } = await askJson("drafts", upload);
  if (!(await saveAll())) throw new Error("A correction below is not saved. Save it, or take it back with Esc.");
  if (request !== requests) return;
  const events = { next, saved: followSaved, forget: (row) => reporting(() => takeBack(row)) };
  work = { upload, rows: rows.map((found, number) => new Row(found, number, ...languages(upload.to), events)) };
  current = undefined;
  const doubted = rows.filter(({ doubts }) => doubts.length).length;
  const name = upload.encoding ? "" : `${upload.file.name}: `;
  byId("summary").textContent = `${name}${counted(rows.length, "draft")}, ${doubted} with doubts`;
  byId("rows").replaceChildren(...work.rows.map((row) => row.item));
  byId("copy").hidden = !(upload.encoding && navigator.clipboard);
  byId("result").hidden = !rows.length;
  say(notices.join(" ") || (rows.length ? "" : "Nothing in it needs translating."));
  next();
}

function translateText() {
  if (!byId("text").value.trim()) throw new Error("Paste some text first, or choose a document.");
  const file = new File([byId("text").value], "text.txt");
  return translate({ file, encoding: "utf-8", to: byId("direction").value });
}

async function translateFile(file) {
  // A copy, since the download needs the same bytes even if the file has changed by then.
  const copy = file.size > server.largest ? file : new File([await file.arrayBuffer()], file.name);
  await translate({ file: copy, to: byId("direction").value });
}

function next(row) {
  const shown = (each) => !byId("doubtful").checked || each.found.doubts.length;
  (work.rows.slice(work.rows.indexOf(row) + 1).find(shown)?.box ?? byId("download")).focus();
}

function followSaved(saved) {
  const same = work.rows.filter((row) => row !== saved && row.found.source === saved.found.source);
  for (const row of same) row.follow(saved.stored);
}

async function takeBack(row) {
  const [{ upload, rows }, only] = [work, row.found.source];
  const same = rows.filter(({ found }) => found.source === only);
  try {
    const hint = server.learning ? " If its words were learnt, learn from the corrections again." : "";
    say(`“${await row.forget()}” was taken back.${hint}`);
  } finally {
    (await askJson("drafts", { ...upload, only })).rows.forEach((found, n) => same[n].redraft(found));
    current?.open();
  }
}

// A row is saved when it is left, but stays open until another is entered, so that no button moves under a click.
function focusMoved(target) {
  const row = work.rows.find(({ item }) => item.contains(target));
  if (row === current) return;
  current?.save();
  if (!row) return;
  current?.close();
  (current = row).open();
}

async function finished() {
  await saveAll();
  const [drafts, corrections] = [work.rows.map((row) => row.found.draft), work.rows.map((row) => row.correction)];
  const fields = { ...work.upload, drafts: JSON.stringify(drafts), corrections: JSON.stringify(corrections) };
  return (await ask("document", fields)).blob();
}

async function download() {
  const link = document.createElement("a");
  link.download = work.upload.file.name.replace(/(\.[^.]*)?$/, `.${work.upload.to}$1`);
  link.href = URL.createObjectURL(await finished());
  link.click();
  URL.revokeObjectURL(link.href);
}

async function learn() {
  await saveAll();
  await followLearning((await askJson("learn", {})).learning);
}

async function followLearning(progress) {
  say("Learning. This can take a few minutes, and you can go on correcting.");
  byId("learn").disabled = true;
  try {
    while (progress.running) {
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      progress = (await askJson("state")).learning;
    }
  } finally {
    byId("learn").disabled = false;
  }
  if (progress.error) throw new Error(`Nothing was learnt: ${progress.error}`);
  say("Learnt. Whatever you translate next will use the words of your corrections.");
}

function listen() {
  on(byId("input"), "submit", (event) => (event.preventDefault(), translateText()));
  on(byId("text"), "keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && translateText());
  on(byId("direction"), "change", () => {
    inLanguage(byId("text"), languages()[0]);
    localStorage.setItem("to", byId("direction").value);
  });
  on(byId("choose"), "click", () => byId("file").click());
  on(byId("file"), "change", ({ target }) => translateFile(target.files[0]).finally(() => (target.value = "")));
  on(document, "dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  on(document, "drop", (event) => {
    const { files } = event.dataTransfer;
    if (!files.length) return;
    event.preventDefault();
    if (files.length > 1) throw new Error("Drop one document at a time.");
    return translateFile(files[0]);
  });
  on(document, "focusin", ({ target }) => focusMoved(target));
  on(byId("doubtful"), "change", ({ target }) => byId("rows").classList.toggle("doubtful", target.checked));
  on(byId("download"), "click", download);
  on(byId("copy"), "click", async () => {
    await navigator.clipboard.writeText(await (await finished()).text());
    say("Copied.");
  });
  on(byId("learn"), "click", learn);
  on(window, "beforeunload", (event) => work.rows.some((row) => row.changed) && event.preventDefault());
}

await reporting(async () => {
  server = await askJson("state");
  for (const { name, targets } of server.languages) {
    for (const to of targets) {
      const chosen = to === localStorage.getItem("to");
      byId("direction").append(new Option(`${name} → ${languages(to)[1].name}`, to, chosen, chosen));
    }
  }
  inLanguage(byId("text"), languages()[0]);
  byId("learn").hidden = !server.learning;
  listen();
  if (server.learning?.running) await followLearning(server.learning);
});
