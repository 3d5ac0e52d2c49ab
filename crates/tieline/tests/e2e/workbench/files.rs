use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use testkit::{World, json};

use super::{commit_all, refusal, sh, with_codex};

#[tokio::test]
async fn files_are_found_edited_and_saved_without_harm() {
    let world = with_codex().build().await;
    let source = "// What the basket costs.\nexport function total(items: Item[]): number {\n  const sum = items.reduce((sum, item) => sum + item.price, 0);\n  return round(sum, \"cents\");\n}\n";
    world.write("src/basket.ts", source);
    world.write("src/shipping.ts", "export const FREE_FROM = 50;\n");
    world.write("windows.txt", "\u{feff}one\r\ntwo\r\n");
    world.write("latin.txt", b"caf\xe9\n");
    world.write("logo.svg", include_str!("../../../../../web/src/icon.svg").replace("<svg", "<svg width=\"160\""));
    symlink(world.write(world.outside.join("far.txt"), "far"), world.project.join("link.txt")).unwrap();
    commit_all(&world).await;
    world.write("notes.md", "New.\n");
    let ui = world.ui(".").await;
    world.browse(&ui, "files", &[]).finished().await;
}

#[tokio::test]
async fn no_path_leaves_the_roots_and_no_save_damages_a_file() {
    let world = World::new().await;
    let client = world.client().await;
    let place = |path: &str| json!({"roots": [world.project], "path": path});
    let open = async |path: &str| client.call("tieline/file/open", json!({"place": place(path)})).await;
    let saving = |path: &str, text: &str, version: &testkit::Value| json!({"place": place(path), "text": text, "version": version});

    world.write(world.outside.join("far.txt"), "far");
    sh(&world, "ln -s ../outside door; ln -s ../outside/new dangling; ln -s real.sh alias; mkfifo pipe").await;
    for path in ["../outside/far.txt", "door/far.txt", "door/new", "dangling"] {
        refusal(&client, "tieline/file/open", json!({"place": place(path)})).await;
        refusal(&client, "tieline/file/save", saving(path, "near", &json!(""))).await;
    }
    assert!(
        refusal(&client, "tieline/file/list", json!({"place": place("door")})).await.contains("outside the workspace")
    );
    assert_eq!(sh(&world, "cd ../outside; ls; cat far.txt").await, "far.txt\nfar");
    world.write("huge", vec![b'a'; (8 << 20) + 1]);
    for (path, reason) in [("huge", "over 8 MB"), ("pipe", "not a file"), ("gone", "does not exist")] {
        assert!(refusal(&client, "tieline/file/open", json!({"place": place(path)})).await.contains(reason));
    }

    let script = world.write("real.sh", "a\r\nb\nc\r\nd");
    fs::set_permissions(&script, fs::Permissions::from_mode(0o750)).unwrap();
    let opened = open("alias").await;
    assert_eq!(opened["content"]["text"], "a\nb\nc\nd");
    client.call("tieline/file/save", saving("alias", "a\nb\nnew\nc\nd", &opened["version"])).await;
    assert_eq!(world.read("real.sh"), "a\r\nb\nnew\r\nc\r\nd");
    assert!(
        world.project.join("alias").is_symlink() && script.metadata().unwrap().permissions().mode() & 0o777 == 0o750
    );

    fs::set_permissions(world.write("locked", "a"), fs::Permissions::from_mode(0o444)).unwrap();
    world.write("latin", b"caf\xe9");
    for (path, reason) in [("latin", "not UTF-8"), ("locked", "write-protected")] {
        let version = &open(path).await["version"];
        assert!(refusal(&client, "tieline/file/save", saving(path, "b", version)).await.contains(reason));
    }
    let listed = client.call("tieline/file/list", json!({"place": place(".")})).await;
    assert_eq!(listed["files"], json!(["alias", "dangling", "huge", "latin", "locked", "pipe", "real.sh"]));
}
