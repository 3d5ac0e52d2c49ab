//! Recognises shell commands that only read, search or list files. Whatever is in doubt is a plain command.

use std::path::{Path, PathBuf};

use tieline_protocol::CommandAction;

use crate::shell::simple_commands;

const GIT_READERS: [&str; 7] = ["status", "log", "diff", "show", "blame", "ls-files", "rev-parse"];

/// What `command` reads, or `None` if it may do anything else. A look at git's history is an unknown action.
pub fn actions(command: &str, cwd: &Path) -> Option<Vec<CommandAction>> {
    let (mut actions, mut cwd) = (Vec::new(), cwd.to_owned());
    for (words, is_piped) in simple_commands(command)? {
        let (program, args) = words.split_first()?;
        let command = shlex::try_join(words.iter().map(String::as_str)).ok()?;
        let operands = |takes_value: &[&str]| operands(args, takes_value);
        let has = |starts: &[&str]| args.iter().any(|arg| starts.iter().any(|start| arg.starts_with(start)));
        let has_letter = |letters: &[char]| {
            args.iter().any(|arg| arg.starts_with('-') && !arg.starts_with("--") && arg.contains(letters))
        };
        let files = match program.as_str() {
            "cd" if args.len() == 1 => {
                cwd.push(&args[0]);
                continue;
            }
            "echo" | "true" | "pwd" => continue,
            "cat" | "wc" | "nl" => operands(&[]),
            "head" | "tail" => operands(&["-n", "-c"]),
            "cut" | "tr" if is_piped => continue,
            "sort" if is_piped && !has(&["--"]) && !has_letter(&['o', 'T']) => continue,
            "uniq" if is_piped && operands(&[]).is_empty() && !has(&["--"]) => continue,
            "sed" => match args {
                [flag, range, files @ ..]
                    if flag == "-n" && is_line_range(range) && !files.iter().any(|file| file.starts_with('-')) =>
                {
                    files.iter().collect()
                }
                _ => return None,
            },
            "git" if args.first().is_some_and(|verb| GIT_READERS.contains(&&**verb)) && !has(&["--ou", "--ext"]) => {
                actions.push(CommandAction::Unknown { command });
                continue;
            }
            "ls" => {
                actions.push(CommandAction::ListFiles { command, path: operands(&["-I"]).first().copied().cloned() });
                continue;
            }
            "find" if !has(&["-delete", "-exec", "-ok", "-fprint", "-fls"]) => {
                let path = args.first().filter(|arg| !arg.starts_with('-')).cloned();
                actions.push(match value_of(args, &["-name", "-iname", "-path"]) {
                    Some(query) => CommandAction::Search { command, query: Some(query.clone()), path },
                    None => CommandAction::ListFiles { command, path },
                });
                continue;
            }
            "rg" if has(&["--pre", "--hostname-bin", "--search-zip"]) || has_letter(&['z']) => return None,
            "rg" | "grep" | "egrep" | "fgrep" => {
                let takes_value = ["-e", "-f", "-A", "-B", "-C", "-m", "-g", "-t", "--glob", "--type", "--include"];
                let mut operands = operands(&takes_value).into_iter().cloned();
                if args.iter().any(|arg| arg == "--files") {
                    actions.push(CommandAction::ListFiles { command, path: operands.next() });
                } else if !is_piped {
                    let query = value_of(args, &["-e"]).cloned().or_else(|| operands.next());
                    actions.push(CommandAction::Search { command, query, path: operands.next() });
                }
                continue;
            }
            _ => return None,
        };
        actions.extend(files.into_iter().map(|file| read_action(command.clone(), cwd.join(file))));
    }
    (!actions.is_empty()).then_some(actions)
}

pub fn read_action(command: String, path: PathBuf) -> CommandAction {
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned();
    CommandAction::Read { command, name, path: path.components().collect() }
}

fn operands<'a>(args: &'a [String], takes_value: &[&str]) -> Vec<&'a String> {
    let is_value = |index: usize| index > 0 && takes_value.contains(&args[index - 1].as_str());
    args.iter()
        .enumerate()
        .filter(|(index, arg)| !arg.starts_with('-') && !is_value(*index))
        .map(|(_, arg)| arg)
        .collect()
}

fn value_of<'a>(args: &'a [String], flags: &[&str]) -> Option<&'a String> {
    args.windows(2).find(|pair| flags.contains(&pair[0].as_str())).map(|pair| &pair[1])
}

/// A sed script such as `10,20p`. Others can write files and run programs.
fn is_line_range(script: &str) -> bool {
    script.strip_suffix('p').is_some_and(|range| range.chars().all(|c| c.is_ascii_digit() || ",$".contains(c)))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::select, test_runner::RngSeed};

    use super::*;

    const READERS: &[&str] = &[
        "cat a",
        "sed -n 1,5p 'a b'",
        "rg -n \"x > y\" src",
        "find . -name '*.rs'",
        "ls -la",
        "head -n 3 a",
        "git log -3",
    ];
    const JOINS: &[&str] = &[" | ", " && ", "; ", "\n", " || "];
    const SUFFIXES: &[&str] = &[
        " > out",
        ">>out",
        " 2>&1",
        " < in",
        " &> out",
        " <<< x",
        " <<'' $(",
        " ~99999999999999999999",
        " \"$\\\n(touch x)\"",
        " $(touch x)",
        " `touch x`",
        " \"$(touch x)\"",
        " \"`touch x`\"",
        " <(touch x)",
        " >(touch x)",
        " $HOME",
        " ${a:=b}",
        " $((a=1))",
        " *",
        " {a,b}",
        " &",
    ];
    const WRITERS: &[&str] = &[
        "rm a",
        "tee out",
        "xargs rm",
        "sed -i s/a/b/ a",
        "sed -n 'w out' a",
        "sed -n 1p -i a",
        "find . -delete",
        "find . -exec rm {} +",
        "find . -fprint out",
        "find . '-del'ete",
        "rg --pre ./x y",
        "sort -o out",
        "sort -uo out",
        "sort --out=x",
        "uniq a out",
        "uniq - out",
        "A=1 cat a",
        "./cat a",
        "(touch x)",
        "if true",
        "awk 1",
        "git commit",
        "git diff --output=x",
        "git -c a=b log",
    ];

    #[test]
    fn reads_follow_cd_and_skip_filters() {
        let found = actions("cd src && sed -n '1,9p' a.rs | head -n 2; rg -g '*.rs' todo lib", Path::new("/p"));
        let read = read_action("sed -n '1,9p' a.rs".into(), "/p/src/a.rs".into());
        let (query, path) = (Some("todo".into()), Some("lib".into()));
        assert_eq!(
            found,
            Some(vec![read, CommandAction::Search { command: "rg -g '*.rs' todo lib".into(), query, path }])
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_read_only_command_holds_a_redirect_a_substitution_or_a_writing_program(
            parts in prop::collection::vec((select(READERS), select(JOINS)), 0..4),
            place: prop::sample::Index,
            harm in prop_oneof![
                (select(READERS), select(SUFFIXES)).prop_map(|(reader, suffix)| format!("{reader}{suffix}")),
                select(WRITERS).prop_map(str::to_owned),
            ],
            join in select(JOINS),
        ) {
            let mut parts: Vec<_> = parts.iter().map(|(reader, join)| format!("{reader}{join}")).collect();
            prop_assert!(actions(&(parts.concat() + "cat z"), Path::new("/")).is_some());
            parts.insert(place.index(parts.len() + 1), harm + join);
            prop_assert_eq!(actions(&(parts.concat() + "cat z"), Path::new("/")), None);
        }

        #[test]
        fn any_line_is_read_without_a_panic(line in r#"(cat |[ a'"\\$`(){}<>|&;#\né-]){0,24}"#) {
            let has_program = line.contains("cat ");
            prop_assert!(actions(&line, Path::new("/")).is_none() || has_program);
        }
    }
}
