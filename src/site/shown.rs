//! Amounts as scontrol, sacct and sacctmgr show them. They write fractions, which Slurm itself never reads.
//!
//! They move to a larger unit only where that leaves a half at most, so `62.50G` is exact.

/// `64` or `1.50K`.
pub fn count(text: &str) -> Option<u64> {
    in_units(text, 1.0)
}

/// `4315M`, `187.50G`, or a bare number of MiB.
pub fn mib(text: &str) -> Option<u64> {
    in_units(text, 1024.0 * 1024.0)
}

fn in_units(text: &str, unit: f64) -> Option<u64> {
    let suffix = text.bytes().last()?.to_ascii_uppercase();
    let Some(power) = b"KMGTP".iter().position(|&known| known == suffix) else { return text.parse().ok() };
    let number = text[..text.len() - 1].parse::<f64>().ok().filter(|number| (0.0..1e15).contains(number))?;
    Some(f64::round(number * 1024_f64.powi(power as i32 + 1) / unit) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_fractions_of_any_unit() {
        assert_eq!(["0", "4315M", "187.50G", "2048k"].map(mib), [0, 4315, 192000, 2].map(Some));
        assert_eq!(["7", "1.50K"].map(count), [7, 1536].map(Some));
        assert_eq!(["", "G", "-1G", "1.5", "NaNG", "2GB", "é"].map(mib), [None; 7]);
    }
}
