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

/// How output came to be other than the plain text that was wanted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Misprint {
    #[error("it is JSON or YAML: leave out `--json` or `--yaml`")]
    Structured,
    #[error("it has no heading line: leave out `-n`")]
    NoHeading,
    #[error("its columns are divided by `{}`, and need `|`: leave out `--delimiter`", .0.escape_default())]
    Delimiter(char),
    #[error("its columns are padded with blanks, and need `|` between them: add `-P`")]
    Padded,
    #[error("it has NUL bytes, as UTF-16 text does: save it as UTF-8")]
    Utf16,
}

impl Misprint {
    pub fn is_structured(text: &str) -> bool {
        let text = text.trim_start_matches('\u{feff}').trim_start();
        Self::opens_list(text)
            || text.starts_with('{')
            || text.starts_with("%YAML")
            || text.starts_with("---\n")
    }

    /// A pasted prompt such as `[me@login ~]$` opens none.
    pub fn opens_list(text: &str) -> bool {
        text.strip_prefix('[').is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
    }

    /// For a table whose heading was not found.
    pub fn of_table(text: &str) -> Option<Self> {
        let first = text.trim_start().lines().next().unwrap_or_default();
        match first.chars().find(|mark| ",;\t".contains(*mark)) {
            _ if Self::is_structured(text) => Some(Self::Structured),
            _ if text.contains('\0') => Some(Self::Utf16),
            _ if text.contains('|') => Some(Self::NoHeading),
            Some(mark) if !first.contains("  ") => Some(Self::Delimiter(mark)),
            _ => first.contains("  ").then_some(Self::Padded),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_the_option_that_spoilt_a_table() {
        let tables =
            ["{\"qos\": []}", "normal|0|cpu=1,mem=2", "Name,Priority\nnormal,0", "  Name  Priority\n"];
        let causes = [Misprint::Structured, Misprint::NoHeading, Misprint::Delimiter(','), Misprint::Padded];
        assert_eq!(tables.map(Misprint::of_table), causes.map(Some));
    }

    #[test]
    fn reads_fractions_of_any_unit() {
        assert_eq!(["0", "4315M", "187.50G", "2048k"].map(mib), [0, 4315, 192000, 2].map(Some));
        assert_eq!(["7", "1.50K"].map(count), [7, 1536].map(Some));
        assert_eq!(["", "G", "-1G", "1.5", "NaNG", "2GB", "é"].map(mib), [None; 7]);
    }
}
