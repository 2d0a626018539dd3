//! The Romance languages. The light stemmers and the minimal French one are Jacques Savoy's.

use super::word::Word;

pub(super) fn light_french(word: &mut Word<'_>) {
    if word.len() > 5 && word.ends("aux") && word.at(4) != 'e' {
        word.over(0, "aux>al");
    }
    word.over(3, "x");
    word.over(3, "s");
    french_suffix(word);
    if word.len() > 4 {
        word.fold("àáâôèéêùûîç", "aaaoeeeuuic");
        word.undouble(char::is_alphabetic);
    }
    word.over(4, "ie");
    if word.len() > 4 {
        ["r", "e", "e"].into_iter().for_each(|ending| _ = word.over(0, ending));
        word.cut(usize::from(word.at(1) == word.at(2) && word.at(1).is_alphabetic()));
    }
}

fn french_suffix(word: &mut Word<'_>) {
    if word.first_of(&[(9, "issement>ir"), (8, "issant>ir")]) {
        return;
    }
    if word.over(6, "ement>e") {
        word.over(3, "ive>if");
        return;
    }
    let agents = [
        (11, "ficatrice>fier"),
        (10, "ficateur>fier"),
        (9, "catrice>quer"),
        (8, "cateur>quer atrice>er"),
        (7, "ateur>er"),
    ];
    if word.first_of(&agents) {
        return;
    }
    word.over(6, "trice>teur");
    let feminines = [
        (5, "ième"),
        (7, "teuse>ter"),
        (6, "teur>ter"),
        (5, "euse>eu"),
        (8, "ère>er"),
        (7, "ive>if"),
        (4, "folle>fou molle>mou"),
        (9, "nnelle>n nnel>n"),
    ];
    if word.first_of(&feminines) {
        return;
    }
    word.over(4, "ète>et");
    word.over(8, "ique");
    if word.over(9, "isation") {
        word.over(5, "ual>uel");
    } else {
        word.first_of(&[(8, "esse>e"), (7, "inage>in"), (9, "isateur"), (8, "ation ition")]);
    }
}

pub(super) fn minimal_french(word: &mut Word<'_>) {
    if word.len() > 5 && !word.over(0, "aux>al x") {
        ["s", "r", "e", "é"].into_iter().for_each(|ending| _ = word.over(0, ending));
        word.cut(usize::from(word.at(1) == word.at(2) && word.at(1).is_alphabetic()));
    }
}

pub(super) fn light_spanish(word: &mut Word<'_>) {
    if word.len() > 4 {
        word.drop_accents();
        word.over(0, "eses>es ces>z os as es o a e");
    }
}

pub(super) fn light_italian(word: &mut Word<'_>) {
    if word.len() > 5 {
        word.drop_accents();
        word.over(0, "ie he hi ii ia io e i a o");
    }
}

pub(super) fn light_portuguese(word: &mut Word<'_>) {
    if word.len() < 4 {
        return;
    }
    word.first_of(&[
        (4, "res>r ses>s les>l zes>z"),
        (3, "ns>m"),
        (4, "eis>el éis>el ais>al óis>ol is>il"),
        (3, "ões>ão ães>ão"),
        (6, "mente"),
        (3, "s"),
    ]);
    word.first_of(&[
        (7, "inha>inho iaca>iaco eira>eiro"),
        (6, "osa>oso ica>ico ida>ido ada>ado iva>ivo ama>amo ona>ão ora>or esa>ês na>no"),
    ]);
    word.over(4, "e a o");
    word.drop_accents();
    word.fold("ãõç", "aoc");
}

/// The plural step of Orengo and Huyck's RSLP (2001).
pub(super) fn minimal_portuguese(word: &mut Word<'_>) {
    const NOT_PLURAL: &str = "aliás pires lápis cais mais mas menos férias fezes pêsames crúcis gás atrás moisés através convés ês país após ambas ambos messias depois";
    if word.len() > 2 && !NOT_PLURAL.split(' ').any(|whole| whole == word.text) {
        let keeps_ending = ["mães", "biquínis", "pois", "dois", "leis", "árvores"].contains(&&**word.text);
        let rules =
            [(1, "ns>m"), (3, "ões>ão"), (1, "ães>ão ais>al"), (2, "éis>el eis>el óis>ol is>il"), (3, "les>l res>r")];
        _ = (!keeps_ending && rules.into_iter().any(|(kept, rules)| word.strip(kept, rules))) || word.strip(2, "s");
    }
}

/// Snowball's Portuguese algorithm in its first form, on words without accents.
pub(super) fn brazilian(word: &mut Word<'_>) {
    const VERBS: &str = "issemos essemos assemos ariamos eriamos iriamos iremos eremos aremos avamos iramos eramos aramos asseis \
        esseis isseis arieis erieis irieis irmos iamos armos ermos areis ereis ireis asses esses isses astes assem essem \
        issem ardes erdes irdes ariam eriam iriam arias erias irias estes istes aveis aria eria iria asse esse isse aste \
        este iste arei erei irei aram eram iram avam arem erem irem ando endo indo arao erao irao adas idas aras eras \
        iras avas ares eres ires ados idos amos emos imos ieis ada ida ara era ira iam ado ido ias ais eis ear ia ei \
        am em ar er ir as es is eu iu ou";
    let original = word.text.clone();
    *word.text = original.to_lowercase();
    word.fold("áâãéêíóôõúüçñ", "aaaeeiooouucn");
    if !(3..30).contains(&word.len()) {
        *word.text = original;
        return;
    }
    if !word.text.chars().all(char::is_alphabetic) {
        return;
    }
    let vowels: Vec<bool> = word.text.chars().map(|c| "aeiou".contains(c)).collect();
    let past = |from: usize, vowel: bool| {
        (from..vowels.len() - 1).find(|&at| vowels[at] == vowel).map_or(usize::MAX, |at| at + 1)
    };
    let region = |from| past(past(from, true), false);
    let (r1, r2) = (region(0), region(region(0)));
    let by_start = if vowels[1] { if vowels[0] { past(2, false) } else { usize::MAX } } else { past(2, true) };
    let rv = if by_start == usize::MAX { 3 } else { by_start };
    let nouns = [
        (r2, "uciones>u imentos amentos adores adoras logias>log encias>ente"),
        (r1, "amente"),
        (
            r2,
            "idades acoes imento amento adora ismos istas logia>log ucion>u encia>ente mente idade acao ezas icos icas ismo avel ivel ista osos osas ador ivas ivos",
        ),
        (rv.max(1) - 1, "eiras>eir eira>eir"),
        (r2, "eza ico ica oso osa iva ivo"),
    ];
    let (ends_in_ci, ends_in_e) = (word.ends("ci"), word.ends("e"));
    if !nouns.into_iter().any(|(kept, rules)| word.strip(kept, rules)) && !word.strip(rv, VERBS) {
        word.strip(rv, "os a i o");
    } else if ends_in_ci {
        word.strip(rv, "ci>c");
    }
    _ = ends_in_e && (word.strip(rv - 1, "gue>g cie>c") || word.strip(rv, "e"));
}

pub(super) fn minimal_galician(word: &mut Word<'_>) {
    if word.len() > 2 && !["mais", "menos", "lapis", "país", "despois", "atrás", "través"].contains(&&**word.text) {
        _ = word.strip(1, "ns>n ais>al")
            || word.strip(2, "ões>ón eis>el éis>el ois>ol óis>ol ís>il les>l res>r ces>z zes>z ises>ís ses>s s");
    }
}

/// Shoal's own rules, in the steps of RSLP: plural, adverb, degree, noun or verb, vowel.
pub(super) fn galician(word: &mut Word<'_>) {
    const NOUNS: &str = "amento imento mento ización ación ición dade ismo ista ancia encia ante ente ador adora edor edora \
        idor idora able ible ábel íbel eiro eira ario aria oso osa ivo iva ico ica eza ura ión al";
    const VERBS: &str = "ariamo eriamo iriamo ariade eriade iriade aremo eremo iremo arede erede irede abamo abade aramo eramo \
        iramo asemo esemo isemo arían erían irían aría ería iría arán erán irán aron eron iron aban aran eran iran asen \
        esen isen ache iche ando endo indo arei erei irei iamo ará erá irá aba ara era ira ase ese ise amo emo imo ade \
        ede ide ado ada ido ida ían ía ar er ir an en ou eu iu ei";
    minimal_galician(word);
    word.strip(4, "mente");
    word.strip(3, "ísimo ísima iño iña");
    _ = word.strip(3, NOUNS) || word.strip(2, VERBS);
    word.strip(3, "gue>g que>c a e o");
    word.fold("áéêíóú", "aeeiou");
}
