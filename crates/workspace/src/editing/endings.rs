//! A file's BOM and line endings, which an editor does not show and a save keeps.

use std::time::Instant;

use similar::{Algorithm, DiffOp, capture_diff_slices_deadline};

const BOM: &str = "\u{feff}";

pub fn plain(text: &str) -> String {
    text.strip_prefix(BOM).unwrap_or(text).replace("\r\n", "\n")
}

/// `edited`, written as `earlier` was. Where that mixes endings, an unchanged line keeps its own, and the others get
/// the commoner one.
pub fn like(earlier: &str, edited: &str) -> String {
    let (bom, body) = earlier.strip_prefix(BOM).map_or(("", earlier), |body| (BOM, body));
    let (all, paired) = (body.matches('\n').count(), body.matches("\r\n").count());
    let usual = |text: &str| if paired * 2 > all { text.replace('\n', "\r\n") } else { text.to_owned() };
    if paired == 0 || paired == all {
        return bom.to_owned() + &usual(edited);
    }
    let shown = plain(earlier);
    let [exact, old, new] = [body, &shown, edited].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let steps = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + super::DIFF_TIME));
    steps.iter().fold(bom.to_owned(), |saved, step| match step {
        DiffOp::Equal { .. } => saved + &exact[step.old_range()].concat(),
        _ => saved + &usual(&new[step.new_range()].concat()),
    })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_save_changes_only_what_was_edited(earlier in "\u{feff}?([ab\r]{0,2}(\n|\r\n)){0,6}a?", edited in "[ab\n]{0,12}") {
            prop_assert_eq!(&like(&earlier, &plain(&earlier)), &earlier);
            prop_assert_eq!(plain(&like(&earlier, &edited)), edited);
        }
    }
}
