/// Whether `text` matches `pattern`, in which `*` stands for any run of characters. Takes linear time.
pub fn glob(pattern: &str, text: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(between) = text.strip_prefix(head).and_then(|text| text.strip_suffix(tail)) else { return false };
    let mut pieces = middle.split('*').filter(|piece| !piece.is_empty());
    pieces.try_fold(between, |text, piece| Some(text.split_once(piece)?.1)).is_some()
}
