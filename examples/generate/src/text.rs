//! Turns a prompt into tokens by the model's tokenizer and chat template, and tokens into text.

use std::path::Path;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, context};
use serde_json::Value;
use tokenizers::Tokenizer;

use crate::Result;
use crate::files::{if_present, read_json, read_text};

/// Stands for the prompt in the template. It is a private-use character, which no template has.
const PLACEHOLDER: &str = "\u{e000}";

pub struct Text {
    /// Takes a special token's name, such as `<|im_end|>`, for that token.
    tokenizer: Tokenizer,
    /// `tokenizer_config.json`.
    settings: Value,
    template: Option<String>,
    end_tokens: Vec<u32>,
}

impl Text {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join("tokenizer.json");
        let mut tokenizer: Tokenizer =
            read_text(&path)?.parse().map_err(|error| format!("{}: {error}", path.display()))?;
        tokenizer.with_padding(None).with_truncation(None)?;
        let json = |name| if_present(&folder.join(name), read_json::<Value>).map(Option::unwrap_or_default);
        let settings = json("tokenizer_config.json")?;
        let mut named = settings["chat_template"].as_array().into_iter().flatten();
        let inline = named
            .find(|entry| entry["name"] == "default")
            .map_or(&settings["chat_template"], |entry| &entry["template"]);
        let template =
            if_present(&folder.join("chat_template.jinja"), read_text)?.or(inline.as_str().map(String::from));

        let mut end_tokens = Vec::from_iter(tokenizer.token_to_id(special_token(&settings, "eos_token")));
        for file in [json("config.json")?, json("generation_config.json")?] {
            let ids =
                file["eos_token_id"].as_array().map_or(std::slice::from_ref(&file["eos_token_id"]), Vec::as_slice);
            end_tokens.extend(ids.iter().filter_map(|id| u32::try_from(id.as_u64()?).ok()));
        }
        Ok(Self { tokenizer, settings, template, end_tokens })
    }

    /// The tokens of `prompt`: as a user's turn in a chat, unless it is `raw` or the model has no template.
    pub fn encode(&self, prompt: &str, raw: bool) -> Result<Vec<u32>> {
        let ids = |tokenizer: &Tokenizer, text: &str, adds_start| -> Result<Vec<u32>> {
            Ok(tokenizer.encode(text, adds_start)?.get_ids().into())
        };
        let Some(template) = self.template.as_ref().filter(|_| !raw) else { return ids(&self.tokenizer, prompt, true) };
        let added = self.tokenizer.get_added_tokens_decoder();
        if !added.values().any(|token| token.special && prompt.contains(&token.content)) {
            return ids(&self.tokenizer, &self.chat(template, prompt)?, false);
        }
        // A special token's name in the prompt stays text, so that it cannot end the user's turn.
        let mut literal = self.tokenizer.clone();
        literal.set_encode_special_tokens(true);
        let chat = self.chat(template, PLACEHOLDER)?;
        let around = chat.split(PLACEHOLDER).map(|piece| ids(&self.tokenizer, piece, false));
        Ok(around.collect::<Result<Vec<_>>>()?.join(&ids(&literal, prompt, false)?[..]))
    }

    fn chat(&self, template: &str, prompt: &str) -> Result<String> {
        // Templates are written for these settings of Python's Jinja, and may call Python's string methods.
        let mut jinja = Environment::new();
        jinja.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        let variables = context! {
            messages => vec![context! { role => "user", content => prompt }],
            add_generation_prompt => true,
            bos_token => special_token(&self.settings, "bos_token"),
            eos_token => special_token(&self.settings, "eos_token"),
        };
        let chat = jinja.render_str(template, variables);
        Ok(chat.map_err(|error| format!("the model's chat template failed: {error}; --raw does without it"))?)
    }

    pub fn is_end(&self, token: u32) -> bool {
        self.end_tokens.contains(&token)
    }

    /// Takes one token after another, and gives the text that each completes.
    pub fn stream(&self) -> impl FnMut(u32) -> Result<String> {
        let mut stream = self.tokenizer.decode_stream(true);
        move |token| Ok(stream.step(token)?.unwrap_or_default())
    }
}

/// Such a token is written as its text, or as an object that has it.
fn special_token<'a>(settings: &'a Value, name: &str) -> &'a str {
    settings[name].as_str().or(settings[name]["content"].as_str()).unwrap_or_default()
}
