//! Numbers as people read them.

/// `28,475`
pub fn count(number: impl ToString) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `1 job`, `2 jobs`
pub fn counted(number: impl ToString, noun: &str) -> String {
    let number = count(number);
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// `1.90 h`, `28.7 s`
pub fn duration(seconds: f64) -> String {
    let (value, unit) = match seconds {
        0.0 => return "0 s".into(),
        ..60.0 => (seconds, "s"),
        ..3600.0 => (seconds / 60.0, "min"),
        ..172_800.0 => (seconds / 3600.0, "h"),
        _ => (seconds / 86_400.0, "d"),
    };
    format!("{value:.*} {unit}", if value < 10.0 { 2 } else { 1 })
}

/// `69.4%`
pub fn percent(fraction: f64) -> String {
    format!("{:.1}%", fraction * 100.0)
}

/// `64 cpus`, `512 GiB mem`
pub fn amount(resource: &str, units: f64) -> String {
    let (units, unit) = match (resource, units) {
        ("mem" | "disk", 1024.0..) => (units / 1024.0, " GiB"),
        ("mem" | "disk", _) => (units, " MiB"),
        _ => (units, ""),
    };
    format!("{}{unit} {resource}", (units * 1000.0).round() / 1000.0)
}

/// `-35%` or `12x`. Nothing for a change of under half a percent, or from 0.
pub fn change(baseline: f64, value: f64) -> Option<String> {
    match value / baseline {
        ratio if !ratio.is_finite() || (ratio - 1.0).abs() < 0.005 => None,
        ratio @ 10.0.. => Some(format!("{ratio:.0}x")),
        ratio @ ..2.0 => Some(format!("{:+.0}%", (ratio - 1.0) * 100.0)),
        ratio => Some(format!("{ratio:.1}x")),
    }
}
