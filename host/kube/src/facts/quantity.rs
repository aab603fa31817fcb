//! Kubernetes's spellings of an amount: `2`, `0.5`, `250m`, `1.5Gi`, `4G`, `12e6`.

/// One cpu, byte or device, in the billionths that Kubernetes keeps.
pub const ONE: u128 = 1_000_000_000;

/// A number of this many digits can be multiplied by the largest suffix, 2^60.
const MAX_DIGITS: usize = 20;

/// The amount in billionths, rounded up and saturating. None if it is misspelt or negative.
pub fn parse(text: &str) -> Option<u128> {
    let text = text.trim();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let suffix = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let (digits, point) = decimal(unsigned.strip_suffix(suffix)?)?;
    let (twos, tens) = scale(suffix)?;
    if text.starts_with('-') && digits > 0 {
        return None;
    }
    let tens = point + i64::from(tens) + i64::from(ONE.ilog10());
    let power = u32::try_from(tens.unsigned_abs()).map_or(u128::MAX, |tens| 10u128.saturating_pow(tens));
    Some(if tens < 0 { (digits << twos).div_ceil(power) } else { (digits << twos).saturating_mul(power) })
}

/// A number as its leading digits, rounded up, and their power of ten.
fn decimal(number: &str) -> Option<(u128, i64)> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') || (whole.is_empty() && fraction.is_empty()) {
        return None;
    }
    let mut digits = whole.bytes().chain(fraction.bytes()).map(|byte| byte - b'0').skip_while(|&it| it == 0);
    let leading = digits.by_ref().take(MAX_DIGITS).fold(0, |sum, digit| sum * 10 + u128::from(digit));
    let (dropped, inexact) = digits.fold((0, false), |(count, any), digit| (count + 1, any || digit > 0));
    Some((leading + u128::from(inexact), dropped - fraction.len() as i64))
}

/// The powers of two and of ten that a suffix stands for.
fn scale(suffix: &str) -> Option<(usize, i32)> {
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().position(|&it| it == suffix);
    let metric = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().position(|&it| it == suffix);
    match (binary, metric) {
        (Some(place), _) => Some((10 * (place + 1), 0)),
        (_, Some(place)) => Some((0, 3 * place as i32 - 9)),
        _ => Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)),
    }
}
