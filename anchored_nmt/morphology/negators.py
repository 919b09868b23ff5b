"""Built-in negators of some widely written languages. Those of the other language in a pair are learned from these."""

# The default negator is first. Those after | are weak: they may only agree with a strong one, as in "ne ... jamais".
_WORDS = {
    "af": "nie geen nooit niks niemand nêrens sonder nee",
    "ar": "لا لم لن ليس ليست لست بدون ولا ولم ولن",
    "bg": "не никога никой нищо няма без | не нито",
    "ca": "no mai res ningú cap sense tampoc | no ni",
    "cs": "ne není nejsou nejsem nikdy nikdo nic žádný žádná žádné bez | ani",
    "da": "ikke ingen intet aldrig uden hverken nej",
    "de": "nicht kein keine keinen keinem keiner keines keinerlei keineswegs nie niemals niemand niemanden niemandem "
    "nichts nirgends nirgendwo weder ohne nein",
    "el": "δεν δε μην μη όχι ποτέ τίποτα κανείς χωρίς | δεν ούτε",
    "en": "not no never nobody nothing none nowhere neither without | nor",
    "es": "no nunca jamás nada nadie ningún ninguno ninguna sin tampoco | no ni",
    "et": "ei pole mitte ära ilma",
    "fa": "نه نیست نیستند نبود هرگز هیچ بدون",
    "fi": "ei en et emme ette eivät eikä älä ilman",
    "fr": "pas non jamais rien aucun aucune nul nulle sans guère | ne n' ni",
    "he": "לא אין בלי ללא אינו אינה שלא ולא",
    "hi": "नहीं न मत बिना",
    "hr": "ne nije nisu nisam nema neće nikad nikada ništa nitko bez | ne ni",
    "hu": "nem ne nincs nincsenek soha senki semmi nélkül | nem sem",
    "id": "tidak bukan belum jangan tak tanpa tiada",
    "it": "non no mai niente nulla nessuno nessun nessuna senza | non né",
    "ko": "안 못 아니다 않다 없다",
    "ms": "tidak bukan belum jangan tak tanpa tiada",
    "nb": "ikke ingen intet aldri uten verken nei",
    "nl": "niet geen nooit niets niks niemand nergens zonder nee | noch",
    "pl": "nie nigdy nikt nic żaden żadna żadne bez | nie ani",
    "pt": "não nunca jamais nada ninguém nenhum nenhuma sem | não nem",
    "ro": "nu niciodată nimic nimeni niciun nicio fără | nu nici",
    "ru": "не нет нельзя никогда никто никого никому ничего ничто нигде никакой без | не ни",
    "sk": "nie nikdy nikto nič žiadny žiadna žiadne bez | ani",
    "sv": "inte ej ingen inget inga aldrig ingenting utan varken nej",
    "sw": "si sio siyo hapana hakuna bila",
    "th": "ไม่ อย่า ห้าม",
    "tl": "hindi wala walang huwag",
    "tr": "değil değildi değildir değilim değiliz değilsin değiller değilse yok yoktu yoktur yokmuş hayır olmadan",
    "uk": "не ні немає ніколи ніхто нічого ніде жоден без | не ані",
    "ur": "نہیں نہ مت بغیر",
    "vi": "không chưa chẳng đừng",
    "zh": "不 没 没有 别 不是 不能 不会 不要 未 无法 从不 从未",
}
# Languages with negative concord: "nobody came" also needs the weak negator.
CONCORD_LANGUAGES = frozenset(["bg", "ca", "el", "es", "fr", "hr", "hu", "it", "pl", "pt", "ro", "ru", "uk"])
RESTRICTIVES = {"fr": ("que", "qu'")}  # After a weak negator alone, as in "ne ... que", the two mean "only".
_LANGUAGE_ALIASES = {"no": "nb", "nn": "nb", "bs": "hr", "sr": "hr", "fil": "tl"}

# Negative inflections, which these languages' lemmatisers remove. The group is the affix.
_NE = r"^(ne)..."
INFLECTIONS = {
    **dict.fromkeys(("cs", "sk", "lt", "lv"), _NE),
    "pl": r"^(nie)...",
    "fa": r"^(ن)...",
    "hy": r"^(չ)..",
    "tr": r"^..+?(m[ae])(?:d[ıi]|z|y[ae][cn]|m[ıi]ş|m[ae]|s[ıi]n$|s[ae]$|ks[ıi]z|y[ıi]n)|^..+?(m[ıiuü])yor",
}


def get_negators(language: str) -> tuple[list[str], list[str]]:
    """Return all the negators of `language`, and the weak ones."""
    strong, _, weak = _WORDS.get(_LANGUAGE_ALIASES.get(language, language), "").partition("|")
    return list(dict.fromkeys(strong.split() + weak.split())), weak.split()
