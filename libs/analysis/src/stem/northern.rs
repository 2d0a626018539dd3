//! German, the Nordic languages and Hungarian. The light and minimal stemmers are Jacques Savoy's.

use super::word::Word;

pub(super) fn light_german(word: &mut Word<'_>) {
    let takes_s = |stem: &str| stem.chars().count() > 2 && stem.ends_with(|c| "bdfghklmnt".contains(c));
    word.fold("äàáâöòóôïìíîüùúû", "aaaaooooiiiiuuuu");
    _ = word.strip(3, "ern em en er es e") || word.apply("s", takes_s);
    _ = word.strip(3, "est er en") || word.apply("st", takes_s);
}

pub(super) fn minimal_german(word: &mut Word<'_>) {
    if word.len() > 4 {
        word.fold("äöü", "aou");
        word.strip(4, "nen en se es er n e s r");
    }
}

/// Caumanns (1999). Marks stand in for doubled letters and some groups while endings are taken off.
pub(super) fn caumanns(word: &mut Word<'_>) {
    const GROUPS: [(&str, &str); 6] = [("sch", "$"), ("ch", "§"), ("ei", "%"), ("ie", "&"), ("ig", "#"), ("st", "!")];
    let lower = word.text.to_lowercase();
    word.text.clear();
    if !lower.chars().all(char::is_alphabetic) {
        return word.text.push_str(&lower);
    }
    let (mut rest, mut hidden) = (&*lower, 0);
    while let Some(c) = rest.chars().next() {
        let group = GROUPS.iter().find(|(group, _)| rest.starts_with(group));
        let (length, new) = match (c, group) {
            _ if word.text.ends_with(c) => (c.len_utf8(), "*"),
            ('ß', _) => (2, "s*"),
            (_, Some((group, mark))) => (group.len(), *mark),
            _ => (c.len_utf8(), &rest[..c.len_utf8()]),
        };
        hidden += if c == 'ß' || (group.is_some() && new != "*") { length - 1 } else { 0 };
        word.text.push_str(new);
        word.fold("äöü", "aou");
        rest = &rest[length..];
    }
    let strip = |word: &mut Word<'_>| {
        while word.first_of(&[
            (5usize.saturating_sub(hidden).max(3), "nd"),
            (4usize.saturating_sub(hidden).max(3), "em er"),
            (3, "e s n t"),
        ]) {}
    };
    strip(word);
    if word.over(5, "erin*>erin") {
        strip(word);
    }
    word.over(0, "z>x");
    for c in std::mem::take(word.text).chars() {
        match GROUPS.iter().find(|(_, mark)| mark.starts_with(c)) {
            Some((group, _)) => word.text.push_str(group),
            None => word.text.push(if c == '*' { word.at(1) } else { c }),
        }
    }
    if word.len() > 4 {
        *word.text = word.text.replacen("gege", "ge", 1);
    }
}

pub(super) fn light_swedish(word: &mut Word<'_>) {
    word.over(4, "s");
    word.strip(3, "elser heten arne erna ande else aste orna aren are ast het ar er or en at te et t a e n");
}

pub(super) fn light_bokmal(word: &mut Word<'_>) {
    word.over(4, "s");
    word.strip(3, "heter heten dom het elser elsen ende else este eren ere est ene er en et st te a e n");
}

pub(super) fn light_nynorsk(word: &mut Word<'_>) {
    word.over(4, "s");
    word.strip(3, "heita heiter leiken leikar dom heit semd leik elser elsen else ande aste aren are ast ene ane er en et ar te a e n");
}

pub(super) fn minimal_norwegian(word: &mut Word<'_>, endings: &str) {
    word.over(4, "s");
    _ = word.strip(3, endings) || word.strip(3, "a e");
}

const VOWELS: &str = "aeiouy";

pub(super) fn light_finnish(word: &mut Word<'_>) {
    if word.len() < 4 {
        return;
    }
    word.fold("äåö", "aao");
    while word.over(8, "kin ko") {}
    word.over(11, "dellinen dellisuus");
    word.over(5, "lla tse sti ni aa>a");
    word.first_of(&[
        (8, "nnen>s ntena>s tten eiden"),
        (6, "neen niin seen teen inen han hen hin hon hun hyn den>s ksen>s ssa sta lla lta tta ksi lle"),
        (5, "na ne nei"),
        (4, "ja ta a an en in on un yn n"),
    ]);
    word.over(5, "hde>ksi");
    word.first_of(&[(4, "ei at"), (3, "t s j e a i")]);
    word.over(8, "e o u");
    word.over(4, "i");
    if word.len() > 4 {
        word.undouble(|c| "kpt".contains(c));
    }
}

pub(super) fn light_hungarian(word: &mut Word<'_>) {
    let after =
        |vowel: bool| move |stem: &str| stem.chars().count() > 2 && stem.ends_with(|c| VOWELS.contains(c)) == vowel;
    let is_doubled = |word: &Word<'_>, back| word.at(back) == word.at(back + 1) && !word.is(back, VOWELS);
    word.fold("áëéíóőõöúűũûü", "aeeioooouuuuu");
    if !word.strip(3, "kent nak nek val vel ert rol ban ben bol nal nel hoz hez tol") {
        if word.len() > 5 && word.ends("al el") && is_doubled(word, 3) {
            word.cut(3);
        } else if !word.strip(3, "at ot et va ve ra re ba be ul ig")
            && !word.apply("on en", after(false))
            && !word.over(4, "t n")
            && word.len() > 4
            && word.is(1, "ae")
            && is_doubled(word, 2)
        {
            word.cut(2);
        }
    }
    let possessives = [
        ("atok otok etek", Some(false)),
        ("itek itok", None),
        ("unk tok tek", Some(false)),
        ("juk", Some(true)),
        ("ink", None),
        ("am em om ad ed od uk", Some(false)),
        ("nk ja je", Some(true)),
        ("im id ik", None),
        ("a e", Some(false)),
        ("m d", Some(true)),
        ("i", None),
    ];
    _ = possessives.into_iter().any(|(endings, vowel)| match vowel {
        Some(vowel) => word.apply(endings, after(vowel)),
        None => word.strip(3, endings),
    });
    word.strip(3, "ak ok ek k");
    word.strip(3, "a e i o");
}
