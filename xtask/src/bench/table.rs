//! Figures, their targets, and the table that shows them.

use comfy_table::{Table, presets};

/// The same figure for tieline and for what it is held against.
#[derive(Clone, Copy)]
pub struct Pair {
    pub ours: f64,
    pub peer: f64,
}

/// A bound on tieline's figure, as a multiple of the peer's.
#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    /// With an allowance on top, in the row's unit.
    Within(f64, f64),
    AtLeast(f64),
    /// The row is there for scale.
    None,
}

pub struct Row {
    work: String,
    peer: &'static str,
    figures: Pair,
    unit: &'static str,
    target: Target,
}

impl Row {
    pub fn new(work: impl Into<String>, peer: &'static str, figures: Pair, unit: &'static str, target: Target) -> Self {
        Self { work: work.into(), peer, figures, unit, target }
    }

    pub fn is_met(&self) -> bool {
        let Pair { ours, peer } = self.figures;
        match self.target {
            Target::AtMost(factor) => ours <= factor * peer,
            Target::Within(factor, allowance) => ours <= factor * peer + allowance,
            Target::AtLeast(factor) => ours >= factor * peer,
            Target::None => true,
        }
    }

    fn cells(&self) -> [String; 6] {
        let Self { work, peer, figures, unit, target } = self;
        let shown = |figure: f64| format!("{figure:.*} {unit}", if figure < 100.0 { 2 } else { 0 });
        let target = match target {
            Target::AtMost(factor) => format!("≤ {factor}×"),
            Target::Within(factor, allowance) => format!("≤ {factor}× + {allowance} {unit}"),
            Target::AtLeast(factor) => format!("≥ {factor}×"),
            Target::None => "none".to_owned(),
        };
        let (peer, ratio) =
            (format!("{peer}: {}", shown(figures.peer)), format!("{:.2}×", figures.ours / figures.peer));
        let met = match self.target {
            Target::None => "",
            _ if self.is_met() => "yes",
            _ => "NO",
        };
        [work.clone(), shown(figures.ours), peer, ratio, target, met.to_owned()]
    }
}

/// Markdown, so that it can go into the docs as it is.
pub fn render(rows: &[Row]) -> Table {
    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN).set_header(["Work", "tieline", "Peer", "Ratio", "Target", "Met"]);
    table.add_rows(rows.iter().map(Row::cells));
    table
}
