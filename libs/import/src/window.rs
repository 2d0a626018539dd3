//! Walking a shard's sequence numbers in ranges that hold about a page of documents each, so that the source never
//! sorts much more than it returns, and no search has to stay open.

/// Pages grow from this many documents, for as long as they stay under so many bytes.
const FIRST_PAGE: usize = 50;
const PAGE_BYTES: usize = 8 << 20;

pub(crate) struct Window {
    /// Every document up to this sequence number has been taken.
    pub through: i64,
    end: i64,
    width: i64,
    page: usize,
    largest_page: usize,
}

impl Window {
    pub fn new(through: i64, end: i64, largest_page: usize) -> Self {
        let page = FIRST_PAGE.min(largest_page);
        Self { through, end, width: page as i64, page, largest_page }
    }

    /// The last sequence number to ask for after `through`, and how many documents. `None` at the end.
    pub fn next(&self) -> Option<(i64, usize)> {
        // One more than a page, to tell a range that is exactly full from one that overflows.
        (self.through < self.end).then(|| (self.end.min(self.through.saturating_add(self.width)), self.page + 1))
    }

    /// Given the sequence numbers found, in order, returns how many of those documents to take.
    pub fn advance(&mut self, found: &[i64], bytes: usize) -> usize {
        let Some((last, size)) = self.next() else { return 0 };
        let mut taken = found.len();
        match found.last().filter(|_| found.len() >= size) {
            None => {
                self.through = last;
                if found.len() <= self.page / 2 {
                    self.width = self.width.saturating_mul(2);
                }
            }
            // In an index that was shrunk, several documents have one number, and the page may end among them.
            Some(&cut) => {
                taken = found.partition_point(|seq_no| *seq_no < cut);
                (self.through, self.width) = (self.through.max(cut - 1), (self.width / 2).max(1));
                if taken == 0 {
                    self.page *= 2;
                    return 0;
                }
            }
        }
        if let Some(each) = bytes.checked_div(found.len()) {
            self.page = (PAGE_BYTES / each.max(1)).clamp(1, (self.page * 2).min(self.largest_page));
        }
        taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is taken of a shard whose documents have these numbers, and in how many requests.
    fn walk(shard: &[i64], largest_page: usize, bytes_each: usize) -> (Vec<i64>, usize) {
        let (mut window, mut taken, mut requests) = (Window::new(-1, shard[shard.len() - 1], largest_page), vec![], 0);
        while let Some((last, size)) = window.next() {
            let found: Vec<i64> =
                shard.iter().copied().filter(|it| (window.through + 1..=last).contains(it)).take(size).collect();
            taken.extend_from_slice(&found[..window.advance(&found, found.len() * bytes_each)]);
            requests += 1;
        }
        (taken, requests)
    }

    #[test]
    fn every_document_is_taken_once_in_few_requests() {
        let dense: Vec<i64> = (0..10_000).collect();
        let sparse: Vec<i64> = (0..300).chain((1..=300).map(|it| it << 40)).collect();
        let shrunk: Vec<i64> = (0..10_000).map(|it| it / 7).collect();
        for shard in [dense, sparse, shrunk] {
            let (taken, requests) = walk(&shard, 1000, 100);
            assert!(taken == shard && requests < 60, "{requests}");
            assert!(walk(&shard[..500], 2, 100).0 == shard[..500]);
        }
    }

    #[test]
    fn large_documents_come_in_small_pages() {
        let mut window = Window::new(-1, 1000, 1000);
        window.advance(&(0..50).collect::<Vec<_>>(), 50 << 20);
        assert_eq!(window.next().map(|(_, size)| size), Some(9));
    }
}
