//! What a `User-Agent` header says of its browser, system and device. The names are those that OpenSearch gives.

pub(super) struct Product<'t> {
    pub name: &'t str,
    pub version: Vec<&'t str>,
}

/// A name, the token that its version follows, another token that must be there, and how many parts of the version count.
type Rule = (&'static str, &'static str, &'static str, usize);

/// Most browsers also claim to be the ones that they are built on, so those come last.
const BROWSERS: &[Rule] = &[
    ("FacebookBot", "facebookexternalhit/", "", 2),
    ("Yahoo! Slurp", "Yahoo! Slurp", "", 0),
    ("Facebook", "FBAV/", "", 3),
    ("Instagram", "Instagram ", "", 3),
    ("Snapchat", "Snapchat/", "", 4),
    ("Google", "GSA/", "", 3),
    ("Electron", "Electron/", "", 3),
    ("Edge Mobile", "EdgA/", "", 4),
    ("Edge Mobile", "EdgiOS/", "", 4),
    ("Edge Mobile", "Edge/", "Windows Phone", 2),
    ("Edge", "Edg/", "", 4),
    ("Edge", "Edge/", "", 4),
    ("Opera Mini", "Opera Mini/", "", 3),
    ("Opera Mobile", "OPR/", "Mobile Safari", 3),
    ("Opera", "OPR/", "", 3),
    ("Opera", "Version/", "Opera/", 3),
    ("Opera", "Opera/", "", 3),
    ("Vivaldi", "Vivaldi/", "", 3),
    ("Yandex Browser", "YaBrowser/", "", 3),
    ("Samsung Internet", "SamsungBrowser/", "", 2),
    ("UC Browser", "UCBrowser/", "", 3),
    ("MiuiBrowser", "MiuiBrowser/", "", 3),
    ("Amazon Silk", "Silk/", "", 3),
    ("Whale", "Whale/", "", 3),
    ("DuckDuckGo Mobile", "DuckDuckGo/", "Mobile", 1),
    ("HeadlessChrome", "HeadlessChrome/", "", 3),
    ("PhantomJS", "PhantomJS/", "", 3),
    ("Chrome Mobile iOS", "CriOS/", "", 4),
    ("Firefox iOS", "FxiOS/", "", 3),
    ("Chrome Mobile WebView", "Chrome/", "; wv)", 4),
    ("Chrome Mobile WebView", "Chrome/", "Version/", 4),
    ("Chromium", "Chromium/", "", 4),
    ("Chrome Mobile", "Chrome/", " Mobile", 4),
    ("Chrome", "Chrome/", "", 4),
    ("Thunderbird", "Thunderbird/", "", 3),
    ("SeaMonkey", "SeaMonkey/", "", 3),
    ("Pale Moon", "PaleMoon/", "", 3),
    ("Firefox Mobile", "Firefox/", "Mobile;", 2),
    ("Firefox Mobile", "Firefox/", "Tablet;", 2),
    ("Firefox", "Firefox/", "", 3),
    ("IE Mobile", "IEMobile/", "", 2),
    ("IE", "rv:", "Trident/", 2),
    ("IE", "MSIE ", "", 2),
    ("Android", "Android ", "", 3),
    ("Mobile Safari", "Version/", "like Mac OS X", 3),
    ("Mobile Safari UI/WKWebView", "like Mac OS X", "AppleWebKit/", 0),
    ("Safari", "Version/", "Safari/", 3),
    ("Safari", "Safari/", "", 0),
    ("aws-cli", "aws-cli/", "", 3),
    ("Boto3", "Boto3/", "", 3),
    ("curl", "curl/", "", 3),
    ("Wget", "Wget/", "", 3),
    ("Python Requests", "python-requests/", "", 2),
    ("Python-urllib", "Python-urllib/", "", 3),
    ("Go-http-client", "Go-http-client/", "", 3),
    ("okhttp", "okhttp/", "", 3),
    ("Apache-HttpClient", "Apache-HttpClient/", "", 3),
    ("Java", "Java/", "", 3),
    ("axios", "axios/", "", 3),
    ("libwww-perl", "libwww-perl/", "", 3),
    ("Lynx", "Lynx/", "", 3),
];

const SYSTEMS: &[Rule] = &[
    ("Windows Phone", "Windows Phone OS ", "", 2),
    ("Windows Phone", "Windows Phone ", "", 2),
    ("Windows", "Windows", "", 0),
    ("Android", "Android ", "", 3),
    ("Android", "Android", "", 0),
    ("iOS", " OS ", "like Mac OS X", 3),
    ("Mac OS X", "Mac OS X ", "", 3),
    ("Mac OS X", "Mac OS X", "", 0),
    ("Chrome OS", "x86_64 ", "CrOS ", 3),
    ("Chrome OS", "aarch64 ", "CrOS ", 3),
    ("Chrome OS", "armv7l ", "CrOS ", 3),
    ("Tizen", "Tizen ", "", 2),
    ("Ubuntu", "Ubuntu/", "", 2),
    ("Ubuntu", "Ubuntu", "", 0),
    ("Fedora", "Fedora", "", 0),
    ("Debian", "Debian", "", 0),
    ("FreeBSD", "FreeBSD", "", 0),
    ("OpenBSD", "OpenBSD", "", 0),
    ("NetBSD", "NetBSD", "", 0),
    ("Linux", "Linux/", "", 3),
    ("Linux", "Linux", "", 0),
];

const WINDOWS_RELEASES: [(&str, &[&str]); 8] = [
    ("10.0", &["10"]),
    ("6.3", &["8", "1"]),
    ("6.2", &["8"]),
    ("6.1", &["7"]),
    ("6.0", &["Vista"]),
    ("5.2", &["XP"]),
    ("5.1", &["XP"]),
    ("5.0", &["2000"]),
];

/// A token, and the device that it means.
const DEVICES: [(&str, &str); 9] = [
    ("facebookexternalhit/", "Spider"),
    ("Yahoo! Slurp", "Spider"),
    ("Python-urllib/", "Spider"),
    ("iPod", "iPod"),
    ("iPad", "iPad"),
    ("iPhone", "iPhone"),
    ("Macintosh", "Mac"),
    ("; Mobile;", "Generic Smartphone"),
    ("; Tablet;", "Generic Tablet"),
];

/// How the name of an Android model starts, and its maker.
const MAKERS: [(&str, &str); 5] =
    [("SM-", "Samsung"), ("GT-", "Samsung"), ("Redmi", "XiaoMi"), ("Mi ", "XiaoMi"), ("POCO", "XiaoMi")];

impl Product<'_> {
    pub fn version_text(&self) -> Option<String> {
        Some(self.version.join(".")).filter(|text| !text.is_empty())
    }

    pub fn full_name(&self) -> String {
        self.version_text().map_or_else(|| self.name.to_owned(), |version| format!("{} {version}", self.name))
    }
}

/// The numbers at the start of a text, between dots or underscores.
fn version(text: &str, parts: usize) -> Vec<&str> {
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.' && c != '_').unwrap_or(text.len());
    text[..end].split(['.', '_']).take_while(|part| !part.is_empty()).take(parts).collect()
}

fn first_match<'t>(rules: &[Rule], text: &'t str) -> Option<Product<'t>> {
    rules
        .iter()
        .filter(|(_, token, also, _)| text.contains(token) && text.contains(also))
        .find_map(|&(name, token, _, parts)| Some(Product { name, version: version(text.split_once(token)?.1, parts) }))
}

/// Crawlers name themselves, as `Googlebot/2.1` does.
fn crawler(text: &str) -> Option<Product<'_>> {
    let is_crawler =
        |name: &str| ["bot", "Bot", "spider", "Spider", "crawler", "Crawler"].iter().any(|it| name.contains(it));
    let mut products = text.split([' ', ';', '(', ')', ',']).map(|token| token.split_once('/').unwrap_or((token, "")));
    let (name, rest) = products.find(|(name, _)| is_crawler(name) && !name.contains(['@', '.', '+']))?;
    Some(Product { name, version: version(rest, 3) })
}

pub(super) fn browser(text: &str) -> Option<Product<'_>> {
    crawler(text).or_else(|| first_match(BROWSERS, text))
}

pub(super) fn system(text: &str) -> Option<Product<'_>> {
    let kernel = text.split_once("Windows NT ").map(|(_, rest)| rest).unwrap_or_default();
    let release = WINDOWS_RELEASES.iter().find(|(version, _)| kernel.starts_with(version));
    release
        .map(|(_, version)| Product { name: "Windows", version: version.to_vec() })
        .or_else(|| first_match(SYSTEMS, text))
}

pub(super) fn device(text: &str) -> Option<String> {
    let known = || DEVICES.iter().find(|(token, _)| text.contains(token)).map(|(_, device)| *device);
    crawler(text).map(|_| "Spider").or_else(known).map(str::to_owned).or_else(|| android_model(text))
}

/// As in `(Linux; Android 13; en-us; SM-S918B Build/TP1A; wv)`.
fn android_model(text: &str) -> Option<String> {
    let (_, rest) = text.split_once("Android")?;
    let details = rest.split(") ").next()?.trim_end_matches(')').split(';').skip(1).map(str::trim);
    let model = details.filter(|detail| !matches!(*detail, "wv" | "U" | "")).last()?;
    let model = model.split(" Build/").next()?.trim_start_matches("SAMSUNG ");
    let maker = MAKERS.iter().find(|(start, _)| model.starts_with(start));
    Some(maker.map_or_else(|| model.to_owned(), |(_, maker)| format!("{maker} {model}")))
}
