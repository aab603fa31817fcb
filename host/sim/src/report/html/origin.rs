//! How the page was made, so that a reader can make it again.

use maud::{Markup, html};

use super::{Page, clip};

/// The most of a command or a config that is shown, in characters.
const LONGEST: usize = 100_000;

pub fn origin(page: &Page, command: &str) -> Markup {
    let config = page.comparison.baseline().config.text();
    html! {
        h3 { "Command" }
        (listing(command))
        h3 { "Config" }
        @if config.is_empty() { p { "None: all that the command does not set is at its default." } } @else { (listing(config)) }
        p.hint { "Made by allot " (env!("CARGO_PKG_VERSION")) ". The same files and command give the same page." }
    }
}

fn listing(text: &str) -> Markup {
    html! {
        pre { code { (clip(text, LONGEST)) } }
        @if text.chars().nth(LONGEST).is_some() { p.hint { "It is too long to show whole." } }
    }
}
