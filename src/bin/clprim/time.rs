//! Lengths of time on the command line.

use std::time::Duration;

use humantime::parse_duration;

/// A number of seconds, or numbers with units, in either case: `90`, `1.5h`, `1h 30min`.
pub fn duration(text: &str) -> Result<Duration, String> {
    let text = text.trim().to_lowercase();
    let seconds_in = |text: &str| parse_duration(text).ok().map(|duration| duration.as_secs_f64());
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    // humantime knows the units, but not every way to write a number, such as `.5` or `1e3`.
    let seconds = match number.trim().parse::<f64>() {
        Ok(number) if unit.is_empty() => Some(number),
        Ok(number) => seconds_in(&format!("1{unit}")).map(|unit| number * unit),
        Err(_) => seconds_in(&text),
    };
    let seconds = seconds.filter(|&seconds| seconds > 0.0 && seconds < 1e9);
    seconds.map(Duration::from_secs_f64).ok_or_else(|| "expected a time above zero, such as 90s, 5m or 1.5h".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_time_reads_the_same() {
        let spellings = ["90", " 90 s ", "90SEC", "1.5m", "1.5M", "1.5 min", ".025h", "9e1", "+90.s", "90000ms"];
        for text in spellings.into_iter().chain(["1m30s", "1 minute 30 seconds"]) {
            assert_eq!(duration(text), Ok(Duration::from_secs(90)), "{text}");
        }
    }

    #[test]
    fn what_is_no_time_above_zero_is_refused() {
        for text in ["", "s", "0", "0s", "-1", "nan", "inf", "1e30h", "5 parsecs", "1,5h", "99999999999999999999h 1s"] {
            assert!(duration(text).unwrap_err().contains("such as 90s"), "{text}");
        }
    }
}
