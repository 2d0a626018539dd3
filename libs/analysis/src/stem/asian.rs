//! The languages that are written in Arabic and Indian scripts.

use super::word::Word;

fn strip_each(word: &mut Word<'_>, endings: &str) {
    endings.split(' ').for_each(|ending| _ = word.strip(2, ending));
}

/// Light10, of Larkey, Ballesteros and Connell (2007).
pub(super) fn arabic(word: &mut Word<'_>) {
    let length = word.len();
    let fits = |prefix: &&str| word.text.starts_with(prefix) && length >= (prefix.chars().count() + 2).max(4);
    if let Some(prefix) = "ال وال بال كال فال لل و".split(' ').find(fits) {
        word.text.drain(..prefix.len());
    }
    strip_each(word, "ها ان ات ون ين يه ية ه ة ي");
}

pub(super) fn persian(word: &mut Word<'_>) {
    strip_each(word, "ات ان ترين تر يي ي ها \u{200C}");
}

pub(super) fn sorani(word: &mut Word<'_>) {
    word.first_of(&[(5, "دا"), (4, "نا>ن"), (6, "ەوە")]);
    word.over(6, "مان یان تان");
    word.first_of(&[
        (6, "ێکی"),
        (7, "یەکی"),
        (5, "ێک"),
        (6, "یەک ەکە"),
        (5, "کە"),
        (7, "ەکان"),
        (6, "کان"),
        (7, "یانی"),
        (6, "انی یان"),
        (5, "ان"),
        (7, "یانە"),
        (6, "انە"),
        (5, "ایە>ا ەیە>ە"),
        (4, "ە ی"),
    ]);
}

/// Ramanathan and Rao (2003).
pub(super) fn hindi(word: &mut Word<'_>) {
    const ENDINGS: &str = "ाएंगी ाएंगे ाऊंगी ाऊंगा ाइयाँ ाइयों ाइयां ाएगी ाएगा ाओगी ाओगे एंगी ेंगी एंगे ेंगे ूंगी ूंगा ातीं नाओं नाएं \
        ताओं ताएं ियाँ ियों ियां ाकर ाइए ाईं ाया ेगी ेगा ोगी ोगे ाने ाना ाते ाती ाता तीं ाओं ाएं ुओं ुएं ुआं कर ाओ िए ाई ाए \
        ने नी ना ते ीं ती ता ाँ ां ों ें ो े ू ु ी ि ा";
    word.strip(2, ENDINGS);
}

/// The inflections of verbs and nouns, longest first.
pub(super) fn bengali(word: &mut Word<'_>) {
    const ENDINGS: &str = "িয়াছিলাম িতেছিলাম িতেছিলেন ইতেছিলেন িয়াছিলেন ইয়াছিলেন িতেছিলি িতেছিলে িয়াছিলা িয়াছিলে িতেছিলা িয়াছিলি \
        য়েদেরকে িতেছিস িতেছেন িয়াছিস িয়াছেন েছিলাম েছিলেন েদেরকে িতেছি িতেছা িতেছে ছিলাম ছিলেন িয়াছি িয়াছা িয়াছে েছিলে \
        েছিলা য়েদের দেরকে িলাম িলেন িতাম িতেন িবেন ছিলি ছিলে ছিলা তেছে িতেছ খানা খানি গুলো গুলি য়েরা েদের লাম িলি ইলি \
        িলে ইলে লেন িলা ইলা তাম িতি ইতি িতে ইতে তেন িতা িবা ইবা িবি ইবি বেন িবে ইবে ছেন য়োন য়ের েরা দের িস েন লি লে লা \
        তি তে তা বি বে বা ছি ছা ছে ুন ুক টা টি নি ের রা কে ি ী া ো ে ব ত";
    word.strip(2, ENDINGS);
}
