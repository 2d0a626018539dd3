//! The stop words of each language. Most are NLTK's, which took Snowball's, or else the stopwords-iso collection's.

pub(crate) const ENGLISH: [&str; 33] = [
    "a", "an", "and", "are", "as", "at", "be", "but", "by", "for", "if", "in", "into", "is", "it", "no", "not", "of",
    "on", "or", "such", "that", "the", "their", "then", "there", "these", "they", "this", "to", "was", "will", "with",
];

#[rustfmt::skip]
const CODES: [(&str, &str); 23] = [
    ("armenian", "hy"), ("bengali", "bn"), ("brazilian", "pt"), ("catalan", "ca"), ("danish", "da"), ("dutch", "nl"),
    ("estonian", "et"), ("finnish", "fi"), ("french", "fr"), ("galician", "gl"), ("german", "de"), ("hindi", "hi"),
    ("hungarian", "hu"), ("irish", "ga"), ("italian", "it"), ("latvian", "lv"), ("norwegian", "no"),
    ("portuguese", "pt"), ("russian", "ru"), ("sorani", "ku"), ("spanish", "es"), ("swedish", "sv"), ("turkish", "tr"),
];

// For these languages the collections have ancient forms or ordinary nouns and verbs, so Shoal has short lists of
// articles, pronouns, prepositions and conjunctions. They are spelled as the language's analyzer leaves them.
const ARABIC: &str = "في من الى إلى على عن مع او أو و ف ب ثم ان أن إن لا ما لم لن قد هذا هذه ذلك تلك الذي التي الذين هو هي \
    هم كان كانت يكون كل بعض بين بعد قبل عند حتى اذا إذا كما لكن غير اي أي به بها له لها فيه فيها منه منها عليه عليها";
const BASQUE: &str = "eta edo ala baina ere ez bai da dira zen ziren du dute ditu zuen bat batzuk hau hori hura hauek horiek \
    haiek ni zu gu zuek bera bere hemen hor han nor zer non noiz nola zein arte gainera beste";
const BULGARIAN: &str = "а аз ако без би бе беше бил била били било в ви вие във да до е за и из или им като ли ме между ми му \
    на над не ни ние но от по под при с са се си сме сте съм със та те ти то това този тази тези той тя у че ще я който \
    която което които към след";
const CZECH: &str = "a aby ale ani ano asi až bez by byl byla byli bylo být či co do i já jak jako je jeho její jejich jen ještě \
    již jsem jsme jsou jste k kde když ke která které který kteří mezi mi my na nad ne nebo než o od on ona oni po pod \
    pokud pro proto protože před přes při s se si své svůj ta tak také tato ten tento to toto tu ty u už v ve vy z za ze že";
const INDONESIAN: &str = "ada adalah agar akan aku anda antara apa atas atau bagi bahwa belum bisa dalam dan dapat dari dengan di \
    dia hanya harus ia ialah ini itu jika juga kalau kami kamu karena ke kepada ketika kita lagi lebih maka masih mereka \
    namun oleh pada para pun saja sangat saya sebagai sebuah sedang sehingga sejak serta sudah tak telah tentang \
    tersebut tetapi tidak untuk yaitu yang";
const ROMANIAN: &str = "a acea acel acest acesta această aceste acolo al ale am ar are au ca că care când ce cea cei cel cu cum \
    da dacă dar de deci despre din dintre după ea ei el ele este eu fi fost fără iar îi îl în între la le lor lui mai ne \
    nici noi nu o ori pe pentru prin sa să sau se şi și spre sub sunt te tu un una unei unui va voi vor";
const GREEK: &str = "ο η το οι τα του τησ των τον την και κι ειμαι εισαι ειναι ειμαστε ειστε στο στον στη στην μα αλλα απο για \
    προσ με σε ωσ παρα αντι κατα μετα θα να δε δεν μη μην επι ενω εαν αν τοτε που πωσ αυτοσ αυτη αυτο αυτοι αυτεσ αυτα \
    οπωσ ομωσ ισωσ οσο οτι";
const LITHUANIAN: &str = "ant apie ar arba aš be bei bet būti buvo dėl gal į iki ir iš ja ją jai jam jei jie ji jis jo jos jų \
    jūs kad kai kaip kas kur kuris kuri man mano mes ne nei nes nuo o per po prie su ta tai tas tik tu už yra";
const PERSIAN: &str = "و در به از كه مي نمي اين آن ان را با است براي يك تا بر هم نيز اما يا اگر هر او ما من تو شما انها ها هاي اي \
    بود شد شده شود باشد خود چه چون پس بي همه روي بين";
const THAI: &str = "และ หรือ แต่ ที่ ซึ่ง ของ ใน กับ จาก ถึง โดย เพื่อ ว่า ก็ จะ ได้ ให้ เป็น คือ มี ไม่ นี้ นั้น การ ความ แล้ว";

pub(crate) fn of(language: &str) -> Option<Vec<&'static str>> {
    let own = match language {
        "none" => "",
        "english" => return Some(ENGLISH.into()),
        "cjk" => {
            return Some(
                [&ENGLISH[..], &["s", "t", "www"]].concat().into_iter().filter(|word| *word != "an").collect(),
            );
        }
        "arabic" => ARABIC,
        "basque" => BASQUE,
        "bulgarian" => BULGARIAN,
        "czech" => CZECH,
        "indonesian" => INDONESIAN,
        "romanian" => ROMANIAN,
        "greek" => GREEK,
        "lithuanian" => LITHUANIAN,
        "persian" => PERSIAN,
        "thai" => THAI,
        _ => return Some(::stop_words::lookup(CODES.iter().find(|(name, _)| *name == language)?.1)?.into()),
    };
    Some(own.split_whitespace().collect())
}
