//! Content blocks as a thread's input, and back.

use agent_client_protocol::v1::schema::{self as acp, ContentBlock, EmbeddedResourceResource as Resource};
use tieline_protocol::UserInput;
use tieline_transcripts::fenced;
use url::Url;

use super::{Result, invalid};

/// A message, with the files that it embeds at the end of its text.
#[derive(Default)]
pub struct Input {
    pub text: String,
    images: Vec<UserInput>,
}

impl Input {
    pub fn of(blocks: Vec<ContentBlock>) -> Result<Self> {
        let (mut input, mut files) = (Self::default(), String::new());
        let mut follows_text = false;
        for block in blocks {
            let is_text = matches!(block, ContentBlock::Text(_));
            match block {
                ContentBlock::Text(block) if follows_text => input.text.extend(["\n", &block.text]),
                ContentBlock::Text(block) => input.text += &block.text,
                ContentBlock::Image(image) => input.add_image(&image.mime_type, &image.data),
                ContentBlock::ResourceLink(link) => input.add_word(&place(&link.uri)),
                ContentBlock::Resource(acp::EmbeddedResource {
                    resource: Resource::TextResourceContents(file),
                    ..
                }) => {
                    let place = place(&file.uri);
                    input.add_word(&place);
                    files += &format!("\n\n{place}:\n{}", fenced(file.text.trim_end_matches(['\r', '\n'])));
                }
                ContentBlock::Resource(acp::EmbeddedResource {
                    resource: Resource::BlobResourceContents(file),
                    ..
                }) => match file.mime_type.filter(|kind| kind.starts_with("image/")) {
                    Some(kind) => input.add_image(&kind, &file.blob),
                    None => return Err(invalid(format_args!("{} is neither text nor an image; link to it", file.uri))),
                },
                _ => return Err(invalid("a prompt can hold text, images and files, but no audio; leave that out")),
            }
            follows_text = is_text;
        }
        input.text += &files;
        match input.text.trim().is_empty() && input.images.is_empty() {
            true => Err(invalid("the prompt is empty; write something")),
            false => Ok(input),
        }
    }

    /// The name and the arguments of a leading `/command`.
    pub fn command(&self) -> Option<(&str, &str)> {
        let line = self.text.strip_prefix('/')?;
        Some(line.split_once(char::is_whitespace).map_or((line, ""), |(name, rest)| (name, rest.trim())))
    }

    pub fn into_parts(self) -> Vec<UserInput> {
        let text = Some(self.text).filter(|text| !text.trim().is_empty());
        text.map(UserInput::text).into_iter().chain(self.images).collect()
    }

    fn add_word(&mut self, word: &str) {
        if self.text.ends_with(|last: char| !last.is_whitespace()) {
            self.text.push(' ');
        }
        self.text.extend(["`", word, "`"]);
    }

    fn add_image(&mut self, kind: &str, data: &str) {
        self.images.push(UserInput::Image { url: Some(format!("data:{kind};base64,{data}")) });
    }
}

/// A file's path with any lines that are named, or else the URI.
fn place(uri: &str) -> String {
    let file = Url::parse(uri).ok().filter(|url| url.scheme() == "file").and_then(|url| {
        let lines = url.fragment().map(|lines| format!("#{lines}")).unwrap_or_default();
        Some(format!("{}{lines}", url.to_file_path().ok()?.display()))
    });
    file.unwrap_or_else(|| uri.to_owned())
}

pub fn block_of(part: &UserInput) -> ContentBlock {
    if let UserInput::Image { url: Some(url) } = part
        && let Some((kind, data)) = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"))
    {
        return ContentBlock::Image(acp::ImageContent::new(data, kind));
    }
    UserInput::describe(std::slice::from_ref(part)).into()
}
