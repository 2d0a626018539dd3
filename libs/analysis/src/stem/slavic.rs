//! The Slavic languages and Latvian.

use super::word::Word;

/// Dolamic and Savoy (2009).
pub(super) fn light_russian(word: &mut Word<'_>) {
    const CASES: &str = "иями оями иям иях оях ями оям оьв ами его ему ери ими ого ому ыми оев ая яя ях юю ах ею их ия ию ьв ою \
        ую ям ых ея ам ем ей ём ев ий им ое ой ом ов ые ый ым ми а е и о у й ы я ь";
    word.strip(3, CASES);
    word.over(3, "ь и нн>н");
}

/// Savoy (2007).
pub(super) fn bulgarian(word: &mut Word<'_>) {
    if word.len() < 4 || word.over(5, "ища") {
        return;
    }
    word.first_of(&[(6, "ият"), (5, "ът то те та ия"), (4, "ят")]);
    if !word.first_of(&[(6, "овци>о ове еве>й"), (5, "ища та ци>к зи>г")]) {
        if word.len() > 5 && word.at(3) == 'е' && word.at(1) == 'и' {
            let middle = word.at(2);
            word.cut(3);
            word.text.extend(['я', middle]);
        } else {
            word.over(4, "си>х и");
        }
    }
    if word.len() > 3 {
        word.over(0, "я");
        word.over(0, "а о е");
    }
    word.over(4, "ен>н");
    if word.len() > 5 && word.at(2) == 'ъ' {
        replace_last_but_one(word, None);
    }
}

fn replace_last_but_one(word: &mut Word<'_>, new: Option<char>) {
    let last = word.at(1);
    word.cut(2);
    word.text.extend(new.into_iter().chain([last]));
}

/// Dolamic and Savoy (2009).
pub(super) fn czech(word: &mut Word<'_>) {
    const CASES: &str = "atech ětem etem atům ech ich ích ého ěmi emi ému ěte ete ěti eti ího iho ími ímu imu ách ata aty ých ama \
        ami ové ovi ými em es ém ím ům at ám os us ým mi ou a e i o u ů y á é í ý ě";
    word.strip(3, CASES);
    word.over(5, "ov in ův");
    if !word.over(0, "čt>ck št>sk c>k č>k z>h ž>h") {
        match word.at(2) {
            'e' => replace_last_but_one(word, None),
            'ů' if word.len() > 2 => replace_last_but_one(word, Some('o')),
            _ => {}
        }
    }
}

/// The light stemmer after Kreslins (1996).
pub(super) fn latvian(word: &mut Word<'_>) {
    // The endings, how many vowels the word must have more than, and whether they soften the consonant before them.
    const ENDINGS: [(&str, usize, bool); 10] = [
        ("ajiem ajai", 3, false),
        ("ajam ajām ajos ajās", 2, false),
        ("iem", 2, true),
        ("ajā ais ai ei", 2, false),
        ("ām am ēm īm im um", 1, false),
        ("us os", 1, true),
        ("as ās es ij īs ēs is ie", 1, false),
        ("u a i", 1, true),
        ("e ā ē ī ū o", 1, false),
        ("s š", 0, false),
    ];
    let (vowels, original) = (word.text.chars().filter(|c| "aeiouāīēū".contains(*c)).count(), word.text.clone());
    let found = ENDINGS.into_iter().find(|(endings, least, _)| vowels > *least && word.strip(3, endings));
    if found.is_some_and(|(_, _, softens)| softens)
        && !(original[word.text.len()..].starts_with('u') && word.over(0, "kš>kst ņņ>nn"))
    {
        word.over(0, "pj>p bj>b mj>m vj>v šņ>sn žņ>zn šļ>sl žļ>zl ļņ>ln ļļ>ll č>c ļ>l ņ>n");
    }
}
