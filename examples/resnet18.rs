//! Classifies a picture with ResNet-18, or times a batch of inference or training, on the public API alone.
//!
//! `cargo run --release --example resnet18 -- [PICTURE] [--weights FILE] [--batch N] [--train] [--logits FILE]`

#[path = "common/download.rs"]
mod download;
mod resnet18 {
    pub mod inference;
    pub mod picture;
    #[cfg(test)]
    mod tests;
    pub mod training;
    pub mod weights;
}

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use clprim::{Device, Softmax};
use resnet18::{inference::Classifier, picture, training, weights};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const CLASSES: &str = include_str!("data/imagenet-classes.txt");

/// Classifies a picture with timm's ResNet-18.
#[derive(Parser)]
struct Options {
    /// A PNG or JPEG; by default, a bundled photo of a cat
    picture: Option<PathBuf>,
    /// model.safetensors of timm/resnet18.a1_in1k; by default, downloaded once from huggingface.co
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
    /// Time a batch of this many copies of the picture
    #[arg(long, value_name = "N")]
    batch: Option<NonZeroUsize>,
    /// Time a training step instead: the forward pass, the loss and every gradient
    #[arg(long, conflicts_with = "logits")]
    train: bool,
    /// Write the logits to this file, as JSON
    #[arg(long, value_name = "FILE")]
    logits: Option<PathBuf>,
}

#[allow(unsafe_code)]
fn main() -> ExitCode {
    if std::env::var_os("POCL_AFFINITY").is_none() {
        // SAFETY: no other thread exists yet. Unpinned, PoCL often runs a short kernel on one core.
        unsafe { std::env::set_var("POCL_AFFINITY", "1") };
    }
    let Err(error) = run(Options::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

fn run(options: Options) -> Result<()> {
    let picture = picture::load(options.picture.as_deref())?;
    let device = Device::best()?;
    let weights = weights::load(&device, options.weights)?;
    let images = picture::batch(&device, &picture, options.batch.map_or(1, NonZeroUsize::get))?;
    println!("device: {}", device.info().name);

    if options.train {
        let step = || training::step(&weights, &images, 0);
        println!("loss: {:.4}", step()?.loss.to_vec::<f32>()?[0]);
        println!("ms per batch: {:.1}", median_ms(&device, || step().map(drop))?);
        return Ok(());
    }

    let classifier = Classifier::new(&weights, &images)?;
    let ms = median_ms(&device, || classifier.run())?;
    let logits = classifier.logits.slice(0, 0..1)?;
    let chances = Softmax::new().apply(&logits)?.to_vec::<f32>()?;
    let mut ranking: Vec<_> = chances.into_iter().zip(CLASSES.lines()).collect();
    ranking.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (chance, class) in ranking.iter().take(5) {
        println!("{:5.1}%  {class}", 100.0 * chance);
    }
    println!("ms per batch: {ms:.1}");
    if let Some(path) = options.logits {
        let json = serde_json::json!({"logits": logits.to_vec::<f32>()?});
        std::fs::write(&path, format!("{json}\n")).map_err(|error| format!("{}: {error}", path.display()))?;
    }
    Ok(())
}

/// The median time of warm runs, each with its wait, over at least a second.
fn median_ms(device: &Device, work: impl Fn() -> Result<()>) -> Result<f64> {
    let once = || -> Result<Duration> {
        let start = Instant::now();
        work()?;
        device.synchronize()?;
        Ok(start.elapsed())
    };
    once()?;
    let mut times = Vec::new();
    while times.len() < 3 || times.iter().sum::<Duration>() < Duration::from_secs(1) {
        times.push(once()?);
    }
    times.sort();
    Ok(times[times.len() / 2].as_secs_f64() * 1e3)
}
