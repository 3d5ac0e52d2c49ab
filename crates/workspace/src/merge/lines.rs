//! A three-way merge of text. Git's own calls changes to neighbouring lines a conflict, and this one does not.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

/// After this, a comparison settles for larger hunks, which can only add conflicts.
pub(super) const COMPARE_TIME: Duration = Duration::from_secs(2);

/// Lines of the base, and what takes their place.
#[derive(PartialEq)]
pub(crate) struct Hunk<'a> {
    pub old: Range<usize>,
    pub new: Vec<&'a [u8]>,
}

/// `base` with the changes of both sides, unless they change the same lines or add different ones at one place.
pub(super) fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    if [base, ours, theirs].iter().any(|text| text.contains(&0)) {
        return None;
    }
    let base = lines(base);
    let mut both = Vec::from_iter([ours, theirs].into_iter().flat_map(|side| hunks(&base, &lines(side))));
    both.sort_by_key(|hunk| (hunk.old.start, hunk.old.end));
    both.dedup();
    if both.windows(2).any(|pair| pair[1].old.start < pair[0].old.end || pair[0].old == pair[1].old) {
        return None;
    }
    let (mut merged, mut done) = (Vec::<&[u8]>::new(), 0);
    for hunk in both {
        merged.extend(&base[done..hunk.old.start]);
        merged.extend(hunk.new);
        done = hunk.old.end;
    }
    merged.extend(&base[done..]);
    // A last line with no newline must not be joined to one that the other side added.
    merged.iter().rev().skip(1).all(|line| line.ends_with(b"\n")).then(|| merged.concat())
}

pub(crate) fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

pub(crate) fn hunks<'a>(base: &[&'a [u8]], side: &[&'a [u8]]) -> Vec<Hunk<'a>> {
    let steps = capture_diff_slices_deadline(Algorithm::Patience, base, side, Some(Instant::now() + COMPARE_TIME));
    let (mut hunks, mut position) = (Vec::<Hunk>::new(), 0);
    for (tag, old, new) in steps.iter().map(|step| step.as_tag_tuple()) {
        let old = position..position + old.len();
        position = old.end;
        match hunks.last_mut() {
            _ if tag == DiffTag::Equal => {}
            Some(last) if last.old.end == old.start => {
                last.old.end = old.end;
                last.new.extend(&side[new]);
            }
            _ => hunks.push(Hunk { old, new: side[new].to_vec() }),
        }
    }
    hunks
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn neighbouring_changes_merge_and_overlapping_ones_do_not() {
        for (base, ours, theirs, merged) in [
            ("a\nb\n", "A\nb\n", "a\nB\n", Some("A\nB\n")),
            ("a\nb\n", "a\nb\nc\n", "a\n", Some("a\nc\n")),
            ("a\nb\nc\n", "A\nb\nC\n", "A\nb\nc\n", Some("A\nb\nC\n")),
            ("a\r\nb\r\n", "A\r\nb\r\n", "a\r\n", Some("A\r\n")),
            ("a\n", "b\n", "c\n", None),
            ("a\n", "a\nb\n", "a\nc\n", None),
            ("a\nb\n", "a\nx\nb\n", "", None),
            ("a\n", "a\nb\n", "A", None),
            ("a\n\0\nb\n", "A\n\0\nb\n", "a\n\0\nB\n", None),
        ] {
            for (ours, theirs) in [(ours, theirs), (theirs, ours)] {
                let result = merge(base.as_bytes(), ours.as_bytes(), theirs.as_bytes());
                assert_eq!(result.as_deref(), merged.map(str::as_bytes), "{base:?} {ours:?} {theirs:?}");
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_side_that_changed_nothing_gives_way(base in "[ab\n]{0,30}", side in "[ab\n]{0,30}") {
            let (base, side) = (base.as_bytes(), side.as_bytes());
            for (ours, theirs) in [(base, side), (side, base), (side, side)] {
                prop_assert_eq!(merge(base, ours, theirs), Some(side.to_vec()));
            }
        }

        #[test]
        fn changes_to_different_lines_are_all_kept(edits in prop::collection::vec((0..3u8, "([a-c]\r?\n){1,2}"), 0..12)) {
            // Each line is changed by one side or by neither, and is followed by one that stays.
            let text = |sides: &[u8]| {
                let line = |(number, (side, new)): (usize, &(u8, String))| match sides.contains(side) {
                    true => format!("{new}kept {number}\n"),
                    false => format!("old {number}\nkept {number}\n"),
                };
                String::from_iter(edits.iter().enumerate().map(line)).into_bytes()
            };
            prop_assert_eq!(merge(&text(&[]), &text(&[1]), &text(&[2])), Some(text(&[1, 2])));
        }
    }
}
