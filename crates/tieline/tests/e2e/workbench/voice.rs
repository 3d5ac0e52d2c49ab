use futures_util::{SinkExt, StreamExt};
use testkit::{Value, World, json};
use tokio::net::TcpListener;

use super::{refusal, with_codex};

#[tokio::test]
async fn only_speech_is_sent_and_its_text_lands_at_the_caret() {
    let world = with_codex().build().await;
    let ui = world.ui(".").await;
    world.browse(&ui, "voice", &[]).finished().await;
    assert!(world.openai.requests().is_empty());
    assert!(!world.read(world.tieline_home.join("config.toml")).contains("<the token>"));
}

#[tokio::test]
async fn codex_realtime_only_transcribes_in_a_thread_that_nobody_sees() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = format!("experimental_realtime_ws_base_url = \"http://{}/v1\"", listener.local_addr().unwrap());
    let world = World::builder().config("model = \"sonnet\"").codex_config(&server).build().await;
    let service = async {
        let mut socket = tokio_tungstenite::accept_async(listener.accept().await.unwrap().0).await.unwrap();
        let mut heard = Vec::<Value>::new();
        while let Some(Ok(message)) = socket.next().await {
            heard.extend(serde_json::from_slice(&message.into_data()));
            let answer = match heard.len() {
                1 => json!({"type": "session.updated", "session": {"id": "a"}}),
                2 => {
                    json!({"type": "conversation.item.input_audio_transcription.completed", "item_id": "b", "transcript": "Run the tests."})
                }
                _ => continue,
            };
            socket.send(answer.to_string().into()).await.unwrap();
        }
        heard
    };
    let client = world.client().await;
    let audio = "AQIDBAUG".repeat(100);
    let (heard, answer) = tokio::join!(
        testkit::within_deadline("the end of the session", service),
        client.call("tieline/voice/transcribe", json!({"audio": audio}))
    );

    assert_eq!((&answer["text"], &heard[0]["session"]["type"]), (&json!("Run the tests."), &json!("transcription")));
    assert!(heard[1]["audio"].as_str().unwrap().starts_with(&audio));
    assert!(client.seen("thread/started").is_empty() && world.openai.requests().is_empty());
    for audio in ["not base64".to_owned(), String::new(), "AAAA".repeat(1_000_000)] {
        assert!(refusal(&client, "tieline/voice/transcribe", json!({"audio": audio})).await.contains("60 seconds"));
    }
}
