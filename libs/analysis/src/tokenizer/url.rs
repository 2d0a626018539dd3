//! The standard tokenizer, but for URLs and e-mail addresses, which stay whole.

use super::Tokenizer;
use crate::TokenKind;
use crate::standard::Words;

const SCHEMES: [&str; 4] = ["http://", "https://", "ftp://", "file://"];
/// Besides the codes of countries.
const TOP_LEVEL_DOMAINS: &str = "com org net edu gov mil int info biz name pro mobi aero asia coop jobs museum tel travel \
    app dev blog cloud online shop site store tech xyz";
const COUNTRIES: &str = "ac ad ae af ag ai al am ao aq ar as at au aw ax az ba bb bd be bf bg bh bi bj bm bn bo br bs bt bv \
    bw by bz ca cc cd cf cg ch ci ck cl cm cn co cr cu cv cw cx cy cz de dj dk dm do dz ec ee eg er es et eu fi fj fk fm \
    fo fr ga gb gd ge gf gg gh gi gl gm gn gp gq gr gs gt gu gw gy hk hm hn hr ht hu id ie il im in io iq ir is it je jm \
    jo jp ke kg kh ki km kn kp kr kw ky kz la lb lc li lk lr ls lt lu lv ly ma mc md me mg mh mk ml mm mn mo mp mq mr ms \
    mt mu mv mw mx my mz na nc ne nf ng ni nl no np nr nu nz om pa pe pf pg ph pk pl pm pn pr ps pt pw py qa re ro rs ru \
    rw sa sb sc sd se sg sh si sj sk sl sm sn so sr ss st su sv sx sy sz tc td tf tg th tj tk tl tm tn to tr tt tv tw tz \
    ua ug uk us uy uz va vc ve vg vi vn vu wf ws ye yt za zm zw";

pub(super) fn tokenizer(max_length: usize) -> Tokenizer {
    Tokenizer::cutting(move |text, cuts| {
        let (mut base, mut words) = (0, Words::new(text, max_length));
        while let Some(word) = words.next() {
            let (start, end) = (base + word.start, base + word.end);
            let ahead = &text[start..text.floor_char_boundary(start + max_length)];
            let found = [(email(ahead), TokenKind::Email), (url(ahead), TokenKind::Url)];
            match found
                .into_iter()
                .filter_map(|(length, kind)| Some((start + length?, kind)))
                .max_by_key(|found| found.0)
            {
                Some((address_end, kind)) if address_end >= end => {
                    cuts.token(start, address_end, kind)?;
                    (base, words) = (address_end, Words::new(&text[address_end..], max_length));
                }
                _ => cuts.token(start, end, word.kind)?,
            }
        }
        Ok(())
    })
}

/// How many bytes at the start are ASCII letters, digits or among `others`.
fn span(text: &str, others: &str) -> usize {
    text.find(|c: char| !c.is_ascii_alphanumeric() && !others.contains(c)).unwrap_or(text.len())
}

/// The length of the host name that starts the text. A strict one ends in a top-level domain.
fn host(text: &str, is_strict: bool) -> Option<usize> {
    let (mut end, mut longest) = (0, None);
    for (index, written) in text[..span(text, "-.")].split('.').enumerate() {
        let label = written.trim_end_matches('-');
        if label.is_empty() || label.starts_with('-') {
            break;
        }
        let name = if is_strict { label.split('-').next().unwrap_or(label) } else { label };
        let mut known = TOP_LEVEL_DOMAINS.split(' ').chain(COUNTRIES.split(' '));
        if !is_strict || (index > 0 && known.any(|domain| domain.eq_ignore_ascii_case(name))) {
            longest = Some(end + name.len());
        }
        if label != written {
            break;
        }
        end += label.len() + 1;
    }
    longest
}

fn email(text: &str) -> Option<usize> {
    let local = &text[..span(text, "!#$%&'*+-/=?^_`{|}~.")];
    let domain = text[local.len()..].strip_prefix('@').filter(|_| !local.split('.').any(str::is_empty))?;
    Some(local.len() + 1 + host(domain, true)?)
}

fn url(text: &str) -> Option<usize> {
    let scheme =
        SCHEMES.into_iter().find(|scheme| text.get(..scheme.len()).is_some_and(|it| it.eq_ignore_ascii_case(scheme)));
    let mut end = scheme.map_or(0, str::len);
    let login = span(&text[end..], "-_.!~*'()%;?&=+$,:");
    if scheme.is_some() && text[end + login..].starts_with('@') {
        end += login + 1;
    }
    let digits =
        text[end..].split(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap_or_default().trim_end_matches('.');
    let address = digits.parse::<std::net::Ipv4Addr>().ok().map(|_| digits.len());
    end += host(&text[end..], scheme.is_none()).or(address).or((scheme == Some("file://")).then_some(0))?;
    let port =
        text[end..].strip_prefix(':').map_or(0, |rest| rest.bytes().take(5).take_while(u8::is_ascii_digit).count());
    end += port + usize::from(port > 0);
    if scheme.is_none() && port == 0 && text[end..].starts_with('-') {
        return None;
    }
    for (opening, allowed) in
        [('/', "-_.!~*'()%;:@&=+$,/"), ('?', "-_.!~*'()%;:@&=+$,/?"), ('#', "-_.!~*'()%;:@&=+$,/?")]
    {
        end += text[end..].strip_prefix(opening).map_or(0, |rest| 1 + span(rest, allowed));
    }
    Some(text[..end].trim_end_matches(',').len())
}
