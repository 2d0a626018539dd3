//! Bounds on the scores of a run of postings that hold whatever the average length, `k1` and `b` are.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Impact {
    /// `u32::MAX` stands for any frequency.
    pub freq: u32,
    pub norm: u8,
}

/// Up to four impacts. For each document of the run, one of them has at least its frequency and at most its norm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Impacts(pub(super) [u8; Self::LEN]);

impl Impacts {
    pub(super) const LEN: usize = 8;

    /// Bounds documents of any length with at most this frequency.
    pub(super) fn up_to(freq: u64) -> Self {
        Self([freq.min(255) as u8, 1, 0, 0, 0, 0, 0, 0])
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Impact> {
        (0..Self::LEN / 2).map_while(move |pair| {
            let norm = self.0[pair * 2 + 1];
            match self.0[pair * 2] {
                0 => None,
                u8::MAX => Some(Impact { freq: u32::MAX, norm }),
                freq => Some(Impact { freq: freq.into(), norm }),
            }
        })
    }
}

/// Finds the impacts of the postings that it is shown.
pub(super) struct Frontier {
    /// The least norm seen with each frequency.
    least_norm: [u16; 256],
    max_freq: usize,
}

impl Frontier {
    const UNSEEN: u16 = u16::MAX;

    pub fn new() -> Self {
        Self { least_norm: [Self::UNSEEN; 256], max_freq: 0 }
    }

    #[inline]
    pub fn add(&mut self, freq: u32, norm: u8) {
        let freq = freq.min(255) as usize;
        self.least_norm[freq] = self.least_norm[freq].min(norm.into());
        self.max_freq = self.max_freq.max(freq);
    }

    /// Shows `wider` the pairs that no other beats, and starts afresh.
    pub fn take(&mut self, mut wider: Option<&mut Self>) -> Impacts {
        // By falling frequency, and so by falling norm.
        let mut pairs = [[0_u8; 2]; 256];
        let (mut count, mut least) = (0, Self::UNSEEN);
        for freq in (1..=std::mem::take(&mut self.max_freq)).rev() {
            let norm = std::mem::replace(&mut self.least_norm[freq], Self::UNSEEN);
            if norm < least {
                least = norm;
                pairs[count] = [freq as u8, norm as u8];
                count += 1;
                wider.iter_mut().for_each(|wider| wider.add(freq as u32, norm as u8));
            }
        }
        while count > Impacts::LEN / 2 {
            // Joins the neighbours whose frequencies are nearest, which loosens the bound least.
            let gap = |at: &usize| u32::from(pairs[*at][0]) * 1024 / u32::from(pairs[at + 1][0]);
            let at = (0..count - 1).min_by_key(gap).unwrap_or(0);
            pairs[at][1] = pairs[at + 1][1];
            pairs.copy_within(at + 2..=count, at + 1);
            count -= 1;
        }
        Impacts(std::array::from_fn(|byte| pairs[byte / 2][byte % 2]))
    }
}
