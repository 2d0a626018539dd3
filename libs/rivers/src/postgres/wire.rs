//! The messages of `pgoutput`, version 1, as far as they tell which keys have changed.

#[derive(Debug, PartialEq)]
pub(super) enum Message<'a> {
    Begin {
        /// Where the transaction's commit record starts.
        commit: u64,
        transaction: u32,
    },
    Commit {
        end: u64,
    },
    Relation {
        table: u32,
        /// Each name, and whether the old value of a change has it.
        columns: Vec<(&'a [u8], bool)>,
    },
    /// An insert, an update or a delete. The rows are `None` if the message is cut short.
    Change {
        table: u32,
        rows: Option<Rows<'a>>,
    },
    Truncate(Vec<u32>),
    Other,
}

/// A value is `None` if it is null or was left out.
pub(super) type Tuple<'a> = Vec<Option<&'a [u8]>>;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Rows<'a> {
    pub old: Option<Tuple<'a>>,
    pub new: Option<Tuple<'a>>,
}

struct Reader<'a>(&'a [u8]);

impl<'a> Message<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let mut reader = Reader(bytes);
        Some(match reader.byte()? {
            b'B' => {
                let (commit, _time) = (reader.u64()?, reader.u64()?);
                Self::Begin { commit, transaction: reader.u32()? }
            }
            b'C' => {
                let (_flags, _start) = (reader.byte()?, reader.u64()?);
                Self::Commit { end: reader.u64()? }
            }
            b'R' => {
                let (table, _schema, _name, _identity) =
                    (reader.u32()?, reader.text()?, reader.text()?, reader.byte()?);
                Self::Relation { table, columns: (0..reader.u16()?).map(|_| reader.column()).collect::<Option<_>>()? }
            }
            b'I' | b'U' | b'D' => Self::Change { table: reader.u32()?, rows: reader.rows(bytes[0] == b'D') },
            b'T' => {
                let (count, _options) = (reader.u32()?, reader.byte()?);
                Self::Truncate((0..count).map(|_| reader.u32()).collect::<Option<_>>()?)
            }
            // An origin, a type, or an application's own message.
            b'O' | b'Y' | b'M' => Self::Other,
            _ => return None,
        })
    }
}

impl<'a> Reader<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    fn byte(&mut self) -> Option<u8> {
        self.array().map(u8::from_be_bytes)
    }

    fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_be_bytes)
    }

    fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_be_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_be_bytes)
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        let text = self.take(self.0.iter().position(|byte| *byte == 0)?)?;
        self.byte().map(|_| text)
    }

    fn column(&mut self) -> Option<(&'a [u8], bool)> {
        let (flags, name, _type, _modifier) = (self.byte()?, self.text()?, self.u32()?, self.u32()?);
        Some((name, flags & 1 == 1))
    }

    fn rows(&mut self, is_delete: bool) -> Option<Rows<'a>> {
        let mut rows = Rows::default();
        while rows.new.is_none() && !(is_delete && rows.old.is_some()) {
            match self.byte()? {
                b'K' | b'O' => rows.old = Some(self.tuple()?),
                b'N' => rows.new = Some(self.tuple()?),
                _ => return None,
            }
        }
        Some(rows)
    }

    fn tuple(&mut self) -> Option<Tuple<'a>> {
        (0..self.u16()?).map(|_| self.value()).collect()
    }

    fn value(&mut self) -> Option<Option<&'a [u8]>> {
        match self.byte()? {
            b'n' | b'u' => Some(None),
            b't' => self.u32().and_then(|length| self.take(length as usize)).map(Some),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_update_that_is_cut_short_is_never_taken_for_a_whole_one() {
        let update = b"U\0\0\0\x07K\0\x02t\0\0\0\x011nN\0\x02t\0\0\0\x0222u";
        let rows = Rows { old: Some(vec![Some(b"1"), None]), new: Some(vec![Some(b"22"), None]) };
        assert_eq!(Message::parse(update), Some(Message::Change { table: 7, rows: Some(rows) }));
        for length in 0..update.len() {
            let expected = (length >= 5).then_some(Message::Change { table: 7, rows: None });
            assert_eq!(Message::parse(&update[..length]), expected, "{length}");
        }
    }

    #[test]
    fn counts_that_the_bytes_do_not_bear_out_are_refused() {
        for bytes in [&b"T\xff\xff\xff\xff\0\0\0\0\x01"[..], b"R\0\0\0\x01a\0b\0d\xff\xff", b"R\0\0\0\x01a", b"?"] {
            assert_eq!(Message::parse(bytes), None);
        }
    }
}
