"""Prints src/normalize/folding.rs from the Unicode names and decompositions that Python carries.

python3 generate-folding.py > src/normalize/folding.rs
"""

import re
import unicodedata

BLOCKS = [
    (0x80, 0x2AF),
    (0x1D00, 0x1D2B),
    (0x1D62, 0x1D9A),
    (0x1E00, 0x1EFF),
    (0x2010, 0x2094),
    (0x2184, 0x2184),
    (0x2460, 0x24FF),
    (0x275B, 0x2793),
    (0x2C60, 0x2C7F),
    (0x2E28, 0x2E29),
    (0xA722, 0xA7FF),
    (0xFB00, 0xFB06),
    (0xFF01, 0xFF5E),
]
LETTER = re.compile(
    r"LATIN (?:EPIGRAPHIC )?(SMALL LETTER|CAPITAL LETTER|LETTER SMALL CAPITAL|SMALL CAPITAL LETTER|SMALL LIGATURE"
    r"|CAPITAL LIGATURE|LETTER) (?:(?:TURNED|REVERSED|OPEN|CLOSED|DOTLESS|SCRIPT|BARRED|INSULAR|AFRICAN|SMALL|LONG"
    r"|INVERTED|STRETCHED|HALF|TOP|BOTTOM|BROKEN|MIDDLE-WELSH|VISIGOTHIC|ARCHAIC) )*([A-Z]{1,2})"
    r"(?: (?:WITH|BAR|DIGRAPH|PRECEDED|ROTUNDA|LONGA)\b.*)?"
)
# What neither a name nor a decomposition gives.
BY_CONVENTION = {
    "A": "Ə",
    "a": "əɚᶕₔ",
    "D": "Ðᴆ",
    "d": "ð",
    "N": "Ŋ",
    "n": "ŋŉ",
    "q": "ĸ",
    "ss": "ß",
    "SS": "ẞ",
    "TH": "ÞꝦ",
    "th": "þᵺꝧ",
    "W": "Ƿ",
    "w": "ƿ",
    "Z": "Ȝ",
    "z": "ȝ",
    "L": "Ŀ",
    "l": "ŀ",
    '"': "«»“”„″‶❝❞❮❯",
    "'": "‘’‚‛′‵‹›❛❜",
    "-": "‐‑‒–—⁻₋",
    "[": "⁅❲",
    "]": "⁆❳",
    "(": "❨❪",
    ")": "❩❫",
    "((": "⸨",
    "))": "⸩",
    "<": "❬❰",
    ">": "❭❱",
    "{": "❴",
    "}": "❵",
    "*": "⁎",
    "/": "⁄",
    "%": "⁒",
    ";": "⁏",
    "^": "‸",
    "~": "⁓",
    "I": "Ɩ",
    "HV": "Ƕ",
}
UNCHANGED = "\u00a0ªº¨¯´¸․‥…‗‾\u202f\u205f｀｜ƢƣƦɹɺɻⱹⱽꝪꝫꝬꝭꝸ"


def folded(c: str) -> str | None:
    for plain, chars in BY_CONVENTION.items():
        if c in chars:
            return plain
    if c in UNCHANGED:
        return None
    bare = "".join(part for part in unicodedata.normalize("NFKD", c) if not unicodedata.combining(part))
    if bare.isascii() and bare:
        return bare
    name = unicodedata.name(c, "")
    if "CIRCLED" in name and (number := unicodedata.numeric(c, None)) is not None:
        return str(int(number))
    if letter := LETTER.fullmatch(name):
        return letter[2].lower() if letter[1] in ("SMALL LETTER", "SMALL LIGATURE") else letter[2]
    return None


def main() -> None:
    chars = (chr(point) for first, last in BLOCKS for point in range(first, last + 1))
    # Lucene folds the letters of Unicode 5.1.
    known = (c for c in chars if not 0xA78D <= ord(c) <= 0xA7FA and c not in "ⱾⱿⱰ")
    lines = [""]
    for c in known:
        if plain := folded(c):
            escaped = plain.replace("\\", "\\\\").replace('"', '\\"')
            entry = f""" ('{c}', "{escaped}"),"""
            if len(lines[-1]) + len(entry) > 110:
                lines.append("")
            lines[-1] += entry
    print("//! Generated from the Unicode Character Database by `generate-folding.py`.\n")
    print("/// In order.\n#[rustfmt::skip]\npub(super) static TO_ASCII: &[(char, &str)] = &[")
    print("\n".join(f"   {line}" for line in lines) + "\n];")


if __name__ == "__main__":
    main()
