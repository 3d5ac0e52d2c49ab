use testkit::*;

/// A server that answers the first line that it reads with `lines`.
fn server_saying(world: &World, lines: &[Value]) -> Client {
    let script = r#"read request; printf '%s\n' "$@"; read rest"#;
    world.connect(world.command("/bin/sh", ["-c", script, "sh"]).args(lines.iter().map(Value::to_string)))
}

async fn hear(world: &World, lines: &[Value]) {
    let client = server_saying(world, lines);
    client.allow("future/thing");
    client.send(json!({"id": 1, "method": "turn/steer"})).await;
    client.close().await;
    assert_eq!(client.received(), lines);
}

#[tokio::test]
async fn valid_allowed_and_our_own_messages_pass() {
    let lines = [
        json!({"method": "thread/closed", "params": {"threadId": "t", "tieline": {}}}),
        json!({"method": "tieline/anything"}),
        json!({"method": "future/thing"}),
        json!({"id": 1, "result": {"turnId": "t"}}),
    ];
    hear(&World::new().await, &lines).await;
}

#[tokio::test]
#[should_panic(expected = r#""threadId" is a required property"#)]
async fn a_notification_that_lacks_a_field_fails_the_test() {
    hear(&World::new().await, &[json!({"method": "thread/closed", "params": {}})]).await;
}

#[tokio::test]
#[should_panic(expected = "the result of `turn/steer` at `/turnId`")]
async fn a_result_of_the_wrong_shape_fails_the_test() {
    hear(&World::new().await, &[json!({"id": 1, "result": {"turnId": 7}})]).await;
}

#[tokio::test]
#[should_panic(expected = "the schema has no ServerRequest `made/up`")]
async fn an_unknown_method_fails_the_test() {
    hear(&World::new().await, &[json!({"id": 1, "method": "made/up"})]).await;
}

#[tokio::test]
#[should_panic(expected = "answered already")]
async fn a_second_answer_fails_the_test() {
    let answer = json!({"id": 1, "result": {"turnId": "t"}});
    hear(&World::new().await, &[answer.clone(), answer]).await;
}

#[tokio::test]
#[should_panic(expected = "the server broke the protocol")]
async fn a_bad_message_that_nobody_waited_for_still_fails_the_test() {
    let world = World::new().await;
    let client = server_saying(&world, &[json!({"method": "thread/closed"})]);
    client.send_line("").await;
    eventually("the message", async || !client.received().is_empty()).await;
}
