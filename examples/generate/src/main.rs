//! Generates text with a Llama-family model, on the public API alone.
//!
//! `cargo run --release --example generate -- --prompt "Why is the sky blue?" [--model NAME] [--weights q8_0]`

mod checkpoint;
mod config;
#[path = "../../common/download.rs"]
mod download;
mod files;
mod generator;
mod hub;
mod matrix;
mod model;
mod text;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use clprim::{Device, Sample};

use self::config::Config;
use self::generator::Generator;
use self::matrix::Format;
use self::model::Model;
use self::text::Text;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The most new tokens, unless the user says.
const USUAL_TOKENS: usize = 256;

/// Generates text with a Llama, Mistral, Qwen2 or SmolLM model.
#[derive(Parser)]
#[command(name = "generate")]
struct Options {
    /// A folder of safetensors with its config.json, or a name on huggingface.co, which is downloaded once
    #[arg(long, default_value = "HuggingFaceTB/SmolLM2-135M-Instruct")]
    model: PathBuf,
    /// How the matrices are held on the device
    #[arg(long, default_value = "f16")]
    weights: Format,
    /// What to ask, or with --raw the text to continue
    #[arg(long, default_value = "Why is the sky blue?", allow_hyphen_values = true)]
    prompt: String,
    /// Do not put the prompt into the model's chat template
    #[arg(long)]
    raw: bool,
    /// Start from these tokens, do not stop at an end token, and print the new ones as numbers
    #[arg(long, value_delimiter = ',', conflicts_with_all = ["prompt", "raw"])]
    ids: Vec<u32>,
    /// Go on from these tokens instead of the model's own, and print what it would have chosen in place of each
    #[arg(long, value_delimiter = ',', requires = "ids", conflicts_with = "tokens", value_name = "IDS")]
    follow: Vec<u32>,
    /// The most new tokens [default: 256]
    #[arg(long, value_name = "N")]
    tokens: Option<NonZeroUsize>,
    /// Sample at this temperature, instead of taking the likeliest token
    #[arg(long, allow_negative_numbers = true)]
    temperature: Option<f64>,
    /// Sample only from so many of the likeliest tokens
    #[arg(long, value_name = "K", requires = "temperature")]
    top_k: Option<usize>,
    /// Sample only from the likeliest tokens that have this share of the chance
    #[arg(long, value_name = "P", requires = "temperature")]
    top_p: Option<f64>,
    /// Seeds the sampling
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Read the prompt once before timing it, so that its figure leaves out planning and compiling
    #[arg(long)]
    warm_up: bool,
    /// Print the time of each operation, which slows them all
    #[arg(long)]
    trace: bool,
}

#[allow(unsafe_code)]
fn main() -> ExitCode {
    if std::env::var_os("POCL_AFFINITY").is_none() {
        // SAFETY: no other thread exists yet. Unpinned, PoCL often runs a short kernel on one core.
        unsafe { std::env::set_var("POCL_AFFINITY", "1") };
    }
    let Err(error) = run(&Options::parse()) else { return ExitCode::SUCCESS };
    note(format_args!("error: {error}"));
    ExitCode::FAILURE
}

/// Writes a line to standard error, whose closing is no reason to stop.
fn note(line: std::fmt::Arguments<'_>) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

impl Options {
    fn sampling(&self) -> Option<Sample> {
        let sample = Sample::logits().temperature(self.temperature?);
        let sample = self.top_k.into_iter().fold(sample, Sample::top_k);
        Some(self.top_p.into_iter().fold(sample, Sample::top_p))
    }

    /// The most new tokens, once it is known that they and the prompt suit the model.
    fn new_tokens(&self, prompt: &[u32], config: &Config) -> Result<usize> {
        let (vocabulary, context) = (config.vocab_size, config.max_position_embeddings.get());
        if let Some(id) = prompt.iter().chain(&self.follow).find(|&&id| id as usize >= vocabulary.get()) {
            return Err(format!("token {id} is outside the model's vocabulary of {vocabulary}").into());
        }
        if prompt.is_empty() {
            return Err("the prompt has no tokens".into());
        }
        let (given, asked) = (prompt.len(), self.tokens.or(NonZeroUsize::new(self.follow.len())));
        let room = context.saturating_sub(given);
        match asked.map_or(USUAL_TOKENS.min(room).max(1), NonZeroUsize::get) {
            wanted if wanted <= room => Ok(wanted),
            wanted => {
                Err(format!("{given} tokens and {wanted} new ones are over the model's context of {context}").into())
            }
        }
    }
}

fn run(options: &Options) -> Result<()> {
    let folder = hub::folder_of(&options.model)?;
    let config = Config::read(&folder)?;
    let text = options.ids.is_empty().then(|| Text::read(&folder)).transpose()?;
    let prompt = text.as_ref().map_or(Ok(options.ids.clone()), |text| text.encode(&options.prompt, options.raw))?;
    let tokens = options.new_tokens(&prompt, &config)?;

    let device = Device::best()?;
    note(format_args!("device: {}", device.info().name));
    let model = Model::load(&device, &folder, config, options.weights, prompt.len() + tokens)?;
    let generator = Generator::new(model, options.sampling(), options.seed)?;
    if options.warm_up {
        generator.start(&prompt)?;
    }
    if options.trace {
        device.start_trace()?;
    }

    let (mut out, mut ids) = (std::io::stdout(), Vec::new());
    let mut stream = text.as_ref().map(Text::stream);
    let start = Instant::now();
    let mut token = generator.start(&prompt)?;
    let (prompt_time, start) = (start.elapsed(), Instant::now());
    loop {
        ids.push(token);
        if text.as_ref().is_some_and(|text| text.is_end(token)) {
            break;
        }
        if let Some(stream) = &mut stream {
            write!(out, "{}", stream(token)?).and_then(|()| out.flush())?;
        }
        if ids.len() == tokens {
            break;
        }
        if let Some(&given) = options.follow.get(ids.len() - 1) {
            generator.replace_last(given)?;
        }
        token = generator.next()?;
    }
    let decoding_time = start.elapsed();

    if text.is_some() {
        writeln!(out)?;
    }
    if options.trace {
        note(format_args!("{}", device.finish_trace()?));
    }
    report("prompt", prompt.len(), prompt_time);
    // The first new token came from the prompt.
    report("decoding", ids.len() - 1, decoding_time);
    if text.is_none() {
        writeln!(out, "ids: {}", ids.iter().map(u32::to_string).collect::<Vec<_>>().join(","))?;
    }
    Ok(())
}

fn report(phase: &str, tokens: usize, time: Duration) {
    if tokens > 0 {
        note(format_args!("{phase}: {tokens} tokens, {:.1} tokens a second", tokens as f64 / time.as_secs_f64()));
    }
}
