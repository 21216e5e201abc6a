//! Amounts of memory and disk, held in MiB.

use std::fmt;

use super::number;

const GIB: u64 = 1024;
const TIB: u64 = 1024 * GIB;

/// Reads `4000`, `32G` or `512kb`. Slurm takes no fractions, no blank before the unit and no `GiB`.
pub fn parse(text: &str) -> Option<u64> {
    let (count, unit) = number::leading(text).filter(|&(count, _)| count != i64::MAX)?;
    let count = u64::try_from(count).ok()?;
    let mib = match unit.as_bytes() {
        [] => count,
        [unit] | [unit, b'b' | b'B'] => match unit.to_ascii_uppercase() {
            b'K' => count.div_ceil(1024),
            b'M' => count,
            b'G' => count.checked_mul(GIB)?,
            b'T' => count.checked_mul(TIB)?,
            _ => return None,
        },
        _ => return None,
    };
    // Slurm keeps a flag in the top bit.
    i64::try_from(mib).is_ok().then_some(mib)
}

/// Shows MiB exactly, in the largest unit that divides them: `32G`, `4315M`. [`parse`] reads it back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mib(pub u64);

impl fmt::Display for Mib {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            0 => f.write_str("0"),
            mib if mib % TIB == 0 => write!(f, "{}T", mib / TIB),
            mib if mib % GIB == 0 => write!(f, "{}G", mib / GIB),
            mib => write!(f, "{mib}M"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_slurm_reads() {
        for (text, mib) in [("4000", 4000), ("32G", 32768), ("2gb", 2048), ("1025K", 2), ("1T", TIB)] {
            assert_eq!(parse(text), Some(mib), "{text}");
        }
        for text in
            ["", "G", "1.5G", "4 G", "4GiB", "-1", "4B", "1P", "9999999999999999999", "9007199254740992T"]
        {
            assert_eq!(parse(text), None, "{text}");
        }
    }

    #[test]
    fn shows_the_largest_exact_unit() {
        assert_eq!([0, 4315, 32768, TIB].map(|mib| Mib(mib).to_string()), ["0", "4315M", "32G", "1T"]);
    }
}
