use testkit::{World, bash, edit, json, say, write};

use super::{commit_all, refusal, sh, with_codex};

#[tokio::test]
async fn a_turn_is_explained_and_its_files_are_committed_and_pushed() {
    let world = with_codex().codex_config("sandbox_mode = \"workspace-write\"").build().await;
    let basket = world.write("basket.js", "export const total = (items) =>\n  items.length;\n");
    ["staged.txt", "mine.txt"].into_iter().for_each(|name| drop(world.write(name, "one\n")));
    commit_all(&world).await;
    sh(&world, "git init -q --bare ../outside; git remote add origin ../outside; echo two | tee -a mine.txt >>staged.txt; git add staged.txt").await;

    let step = |number: u8, explanation: &str, output: &str| {
        let effects = ["It reads basket.js.", "It changes no file."];
        json!({"number": number, "explanation": explanation, "effects": effects, "state": "The files are as they were.", "output": output})
    };
    let steps = [
        step(1, "Counts the lines, to see how large the change is.", "2"),
        step(2, "Prints <b>six</b> times seven.", "42"),
    ];
    let explanation = json!({"summary": "The commands size up the change, and then check a sum.", "steps": steps, "result": "The total is right."});
    world.openai.answer_titles("Add up the prices");
    world.openai.answer_side_turns("Explain these shell commands", explanation);
    world.openai.answer_side_turns("Write the subject of a git commit", json!({"subject": "Add up\nthe prices"}));
    world.openai.script([
        edit(&basket, "  items.length;", "  items.reduce((sum, item) => sum + item.price, 0);"),
        write(world.project.join("new [1].txt"), "A total is the sum of the prices.\n"),
        bash("awk 'END { print NR }' basket.js"),
        bash("echo sum-$((6 * 7))"),
        say("The total now adds up the prices."),
        bash("echo again"),
        say("Done again."),
    ]);
    let ui = world.ui(".").await;
    world.browse(&ui, "commit", &[]).finished().await;

    let asked = |marker| Vec::from_iter(world.openai.requests().into_iter().filter(|request| request.contains(marker)));
    let (explanations, subjects) = (asked("Explain these shell commands"), asked("Write the subject of a git commit"));
    assert!(explanations.len() == 2 && explanations[0].contains("sum-42") && explanations[1].contains("echo again"));
    let [subject, _] = &subjects[..] else { panic!("{} subjects were drafted", subjects.len()) };
    assert!(["item.price", "Open the shop", "fix the total"].iter().all(|part| subject.contains(part)));
    assert!(!subject.contains("mine.txt"));
}

#[tokio::test]
async fn a_push_never_forces_and_a_staged_removal_is_not_turned_into_its_opposite() {
    let world = World::new().await;
    ["secret", "gone", "a*", "ab"].into_iter().for_each(|name| drop(world.write(name, "one\n")));
    commit_all(&world).await;
    let client = world.client().await;
    assert!(refusal(&client, "tieline/git/push", json!({"cwd": "."})).await.contains("no remote"));
    let scene = "git commit -q --allow-empty -m theirs; git clone -q --bare . ../outside; git reset -q HEAD~
        git remote add origin ../outside; git config remote.origin.push '+refs/heads/*:refs/heads/*'
        git rm -q --cached secret; rm gone; echo two | tee -a 'a*' ab
        echo 'echo formatted >a\\*; git add \":(literal)a*\"' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit";
    sh(&world, scene).await;

    let commit = |paths: &[&str]| json!({"cwd": ".", "paths": paths, "message": "--amend"});
    assert!(refusal(&client, "tieline/git/commit", commit(&["secret"])).await.contains("staged for removal"));
    assert!(refusal(&client, "tieline/git/commit", commit(&[])).await.contains("at least one file"));
    assert_eq!(client.call("tieline/git/commit", commit(&["a*", "gone"])).await["succeeded"], true);
    assert_eq!(
        sh(&world, "git log --format=%s; git status --short").await,
        "--amend\nOpen the shop\n M ab\nD  secret\n?? secret\n"
    );

    let pushed = client.call("tieline/git/push", json!({"cwd": "."})).await;
    assert!(pushed["succeeded"] == false && pushed["output"].as_str().unwrap().contains("[rejected]"), "{pushed}");
    assert_eq!(sh(&world, "git -C ../outside log -1 --format=%s").await, "theirs\n");

    let scene = "git reset -q --hard; git fetch -q; git switch -qc fix --track origin/trunk
        echo ours >ab; git stash -q; echo theirs >ab; git commit -qnam both; ! git stash pop -q";
    sh(&world, scene).await;
    assert!(refusal(&client, "tieline/git/commit", commit(&["ab"])).await.contains("has a conflict"));
    assert!(refusal(&client, "tieline/git/push", json!({"cwd": "."})).await.contains("follows `origin/trunk`"));
}
