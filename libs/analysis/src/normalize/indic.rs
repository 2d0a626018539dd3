//! The scripts of India, which Unicode lays out in parallel blocks of 128.

use super::swap;

const DEVANAGARI: u16 = 1;
const BENGALI: u16 = 1 << 1;
const GURMUKHI: u16 = 1 << 2;
const GUJARATI: u16 = 1 << 3;
const ORIYA: u16 = 1 << 4;
const TAMIL: u16 = 1 << 5;
const TELUGU: u16 = 1 << 6;
const KANNADA: u16 = 1 << 7;
const MALAYALAM: u16 = 1 << 8;
/// Stands for the zero-width joiner.
const JOINER: u8 = 0xFF;

/// Sequences that look like one letter, as offsets in a block, with that letter and the scripts that have it.
#[rustfmt::skip]
const COMPOSITIONS: &[(&[u8], u8, u16)] = &[
    (&[0x05, 0x3E, 0x45], 0x11, DEVANAGARI | GUJARATI), (&[0x05, 0x3E, 0x46], 0x12, DEVANAGARI),
    (&[0x05, 0x3E, 0x47], 0x13, DEVANAGARI | GUJARATI), (&[0x05, 0x3E, 0x48], 0x14, DEVANAGARI | GUJARATI),
    (&[0x05, 0x3E], 0x06, DEVANAGARI | BENGALI | GURMUKHI | GUJARATI | ORIYA), (&[0x05, 0x45], 0x72, DEVANAGARI),
    (&[0x05, 0x45], 0x0D, GUJARATI), (&[0x05, 0x46], 0x04, DEVANAGARI), (&[0x05, 0x47], 0x0F, GUJARATI),
    (&[0x05, 0x48], 0x10, GURMUKHI | GUJARATI), (&[0x05, 0x49], 0x11, DEVANAGARI | GUJARATI),
    (&[0x05, 0x4A], 0x12, DEVANAGARI), (&[0x05, 0x4B], 0x13, DEVANAGARI | GUJARATI),
    (&[0x05, 0x4C], 0x14, DEVANAGARI | GURMUKHI | GUJARATI), (&[0x06, 0x45], 0x11, DEVANAGARI | GUJARATI),
    (&[0x06, 0x46], 0x12, DEVANAGARI), (&[0x06, 0x47], 0x13, DEVANAGARI | GUJARATI),
    (&[0x06, 0x48], 0x14, DEVANAGARI | GUJARATI), (&[0x07, 0x57], 0x08, MALAYALAM), (&[0x09, 0x41], 0x0A, DEVANAGARI),
    (&[0x09, 0x57], 0x0A, TAMIL | MALAYALAM), (&[0x0E, 0x46], 0x10, MALAYALAM), (&[0x0F, 0x45], 0x0D, DEVANAGARI),
    (&[0x0F, 0x46], 0x0E, DEVANAGARI), (&[0x0F, 0x47], 0x10, DEVANAGARI), (&[0x0F, 0x57], 0x10, ORIYA),
    (&[0x12, 0x3E], 0x13, MALAYALAM), (&[0x12, 0x4C], 0x14, TELUGU | KANNADA), (&[0x12, 0x55], 0x13, TELUGU),
    (&[0x12, 0x57], 0x14, TAMIL | MALAYALAM), (&[0x13, 0x57], 0x14, ORIYA), (&[0x15, 0x3C], 0x58, DEVANAGARI),
    (&[0x16, 0x3C], 0x59, DEVANAGARI | GURMUKHI), (&[0x17, 0x3C], 0x5A, DEVANAGARI | GURMUKHI),
    (&[0x1C, 0x3C], 0x5B, DEVANAGARI | GURMUKHI), (&[0x21, 0x3C], 0x5C, DEVANAGARI | BENGALI | ORIYA),
    (&[0x22, 0x3C], 0x5D, DEVANAGARI | BENGALI | ORIYA), (&[0x23, 0x4D, JOINER], 0x7A, MALAYALAM),
    (&[0x24, 0x4D, JOINER], 0x4E, BENGALI), (&[0x28, 0x3C], 0x29, DEVANAGARI), (&[0x28, 0x4D, JOINER], 0x7B, MALAYALAM),
    (&[0x2B, 0x3C], 0x5E, DEVANAGARI | GURMUKHI), (&[0x2F, 0x3C], 0x5F, DEVANAGARI | BENGALI),
    (&[0x2C, 0x41, 0x41], 0x0B, TELUGU), (&[0x30, 0x3C], 0x31, DEVANAGARI), (&[0x30, 0x4D, JOINER], 0x7C, MALAYALAM),
    (&[0x32, 0x4D, JOINER], 0x7D, MALAYALAM), (&[0x33, 0x3C], 0x34, DEVANAGARI), (&[0x33, 0x4D, JOINER], 0x7E, MALAYALAM),
    (&[0x35, 0x41], 0x2E, TELUGU), (&[0x3E, 0x45], 0x49, DEVANAGARI | GUJARATI), (&[0x3E, 0x46], 0x4A, DEVANAGARI),
    (&[0x3E, 0x47], 0x4B, DEVANAGARI | GUJARATI), (&[0x3E, 0x48], 0x4C, DEVANAGARI | GUJARATI),
    (&[0x3F, 0x55], 0x40, KANNADA), (&[0x41, 0x41], 0x42, GURMUKHI), (&[0x46, 0x3E], 0x4A, TAMIL | MALAYALAM),
    (&[0x46, 0x42, 0x55], 0x4B, KANNADA), (&[0x46, 0x42], 0x4A, KANNADA), (&[0x46, 0x46], 0x48, MALAYALAM),
    (&[0x46, 0x55], 0x47, TELUGU | KANNADA), (&[0x46, 0x56], 0x48, TELUGU | KANNADA),
    (&[0x46, 0x57], 0x4C, TAMIL | MALAYALAM), (&[0x47, 0x3E], 0x4B, BENGALI | ORIYA | TAMIL | MALAYALAM),
    (&[0x47, 0x57], 0x4C, BENGALI | ORIYA), (&[0x4A, 0x55], 0x4B, KANNADA), (&[0x72, 0x3F], 0x07, GURMUKHI),
    (&[0x72, 0x40], 0x08, GURMUKHI), (&[0x72, 0x47], 0x0F, GURMUKHI), (&[0x73, 0x41], 0x09, GURMUKHI),
    (&[0x73, 0x42], 0x0A, GURMUKHI), (&[0x73, 0x4B], 0x13, GURMUKHI),
];

pub(super) fn compose(term: &str, out: &mut String) {
    let mut chars = term.chars();
    while let Some(c) = chars.next() {
        if !('\u{900}'..'\u{D80}').contains(&c) {
            out.push(c);
            continue;
        }
        let (block, offset) = (u32::from(c) & !0x7F, c as u8 & 0x7F);
        let letter = |offset: u8| {
            if offset == JOINER { '\u{200D}' } else { char::from_u32(block + u32::from(offset)).unwrap_or(c) }
        };
        let found = COMPOSITIONS.iter().find(|(parts, _, scripts)| {
            let rest = parts[1..].iter().map(|part| letter(*part));
            parts[0] == offset
                && scripts & (1 << ((block - 0x900) >> 7)) != 0
                && rest.eq(chars.clone().take(parts.len() - 1))
        });
        out.push(found.map_or(c, |(_, whole, _)| letter(*whole)));
        found.inspect(|(parts, ..)| _ = chars.nth(parts.len() - 2));
    }
}

/// Drops the distinctions that Hindi spelling does not keep to, after Larkey, Connell and Abduljaleel (2003).
pub(super) fn hindi(term: &str, out: &mut String) {
    const FROM: &str = "\u{901}\u{929}\u{931}\u{934}\u{958}\u{959}\u{95A}\u{95B}\u{95C}\u{95D}\u{95E}\u{95F}\u{945}\u{946}\u{949}\u{94A}ऍऎऑऒॲआईऊॠॡऐऔ\u{940}\u{942}\u{944}\u{963}\u{948}\u{94C}";
    const TO: &str =
        "\u{902}नरळकखगजडढफय\u{947}\u{947}\u{94B}\u{94B}एएओओअअइउऋऌएओ\u{93F}\u{941}\u{943}\u{962}\u{947}\u{94B}";
    let mut chars = term.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            'न' if chars.next_if_eq(&'\u{94D}').is_some() => out.push('\u{902}'),
            '\u{93C}' | '\u{94D}' | '\u{200C}' | '\u{200D}' => {}
            _ => out.push(swap(c, FROM, TO)),
        }
    }
}

/// Spells by sound, after UzZaman and Khan (2005).
pub(super) fn bengali(term: &str, out: &mut String) {
    const VIRAMA: char = '\u{9CD}';
    let mut rest = term;
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        // How many characters come before it, if they end in a virama.
        let joined = out.ends_with(VIRAMA).then(|| out.chars().take(3).count());
        match (c, joined) {
            ('\u{981}', _) => {}
            ('ক', _) if rest.starts_with("\u{9CD}\u{9BF}") => {
                *out += if out.is_empty() { "খ" } else { "কখ" };
                rest = &rest[6..];
            }
            ('য', Some(2)) => {
                out.pop();
                out.push('\u{9C7}');
                rest = rest.strip_prefix('\u{9BE}').unwrap_or(rest);
            }
            ('য', Some(_)) => drop(out.pop()),
            ('ব', Some(before)) => {
                out.pop();
                let mut back = out.chars().rev();
                let doubled = back.next().filter(|_| before > 2 && back.next() != Some(VIRAMA));
                out.extend(doubled);
            }
            ('\u{983}', _) if rest.is_empty() => out.extend((out.chars().count() < 3).then_some('হ')),
            ('\u{983}', _) => out.extend(rest.chars().next()),
            _ => out.push(swap(c, "\u{9C0}\u{9C2}ঙশষণ\u{9DC}\u{9DD}ৎ", "\u{9BF}\u{9C1}\u{982}সসনররত")),
        }
    }
}
