//! Damages models at random. Each must then be refused or planned, with no panic. None of this needs a driver.

use clprim::Error;
use clprim::onnx::{Model, SessionOptions};
use fastrand::Rng;

use super::writer::file;
use super::{ATTENTION, BLOCK};

/// Operators whose attributes and constant inputs are sizes, each applied to `x`.
const OPERATORS: &[&str] = &[
    "weights w 4 2 3 3; y = Conv x w group=2 pads=[1,0,1,2] strides=[2,1] dilations=[1,2]",
    "weights w 4 2 3 3; y = ConvTranspose x w strides=[2,2] output_padding=[1,1] pads=[1,0,2,1]",
    "weights w 4 2 3 3; y = ConvTranspose x w strides=[2,2] output_shape=[12,16] auto_pad=SAME_UPPER",
    "y = AveragePool x kernel_shape=[3,2] pads=[2,0,1,1] strides=[2,2] ceil_mode=1 dilations=[1,2]",
    "y = MaxPool x kernel_shape=[3,2] auto_pad=SAME_LOWER strides=[2,3]",
    "ints a 2 = 5 1; ints b 2 = 0 7; ints c 2 = 2 3; ints d 2 = -2 2; y = Slice x a b c d",
    "ints p 8 = 0 0 1 -1 0 0 2 3; y = Pad x p mode=reflect",
    "ints s 3 = 0 -1 8; r = Reshape x s; ints t 3 = 1 2 3; y = Tile r t",
    "floats s 4 = 1 2 1.5 0.5; y = Resize x _ s mode=linear",
    "ints s 2 = 9 5; y = Resize x _ _ s axes=[2,3] keep_aspect_ratio_policy=not_larger",
    "ints s 2 = 3 5; y b = Split x s axis=3",
    "ints k 1 = 2; y i = TopK x k axis=2",
    "d = SpaceToDepth x blocksize=2; y = DepthToSpace d blocksize=4",
    "ints a = 1; ints b = 9; ints c = 2; r = Range a b c; y = Gather x r axis=3",
    "ints i 2 1 = 1 0; g = GatherND x i batch_dims=1; ints k = 1; y = Trilu g k",
    "ints i 2 = 1 0; ints d = 3; floats v 2 = 0 1; y = OneHot i d v axis=1",
    "ints s 2 = 3 12; y = CenterCropPad x s axes=[2,3]",
    "ints a 2 = 0 5; u = Unsqueeze x a; f = Flatten u axis=2; ints e 3 = 3 1 1; y = Expand f e",
    "ints s 3 = 8 6 8; r = Reshape x s; weights w 1 8 8; weights u 1 8 2; y = LSTM r w u hidden_size=2",
    "ints s 3 = 8 6 8; r = Reshape x s; y = Attention r r r q_num_heads=2 kv_num_heads=2 is_causal=1 left_window_size=2",
    "weights w 4; g = GroupNormalization x w w num_groups=2; y = LRN g size=3",
    "weights w 6 8; n = LayerNormalization x w axis=2; y = Einsum n w equation=...ij,kj->...ik",
    "bytes b 3 1 8; weights s 3; y = com.microsoft.MatMulNBits x b s K=8 N=3 bits=4 block_size=16",
    "weights s 2 2 6 8; q = QuantizeLinear x s axis=1 block_size=2; y = DequantizeLinear q s axis=1 block_size=2",
    "floats s = 0.5; q = QuantizeLinear x s; bytes w 6 2 3 3; i = ConvInteger q w group=2; y = Cast i to=1",
    "p i = MaxPool x kernel_shape=[3,2] pads=[2,0,1,1] storage_order=1; y = Cast i to=1",
    "ints s 3 = 2 12 16; r = Reshape x s; ints i 2 = 8 3; ints b 2 = 3 2; y = Col2Im r i b pads=[0,1,2,1] strides=[2,1]",
    "ints s 2 = 8 48; r = Reshape x s; ints step = 4; ints length = 16; y = STFT r step _ length onesided=0",
    "weights t 2 2 3; ints s 4 = 2 4 3 5; g = AffineGrid t s align_corners=1; y = GridSample x g",
    "ints n 4 = 2 1 0 2; y = ReverseSequence x n batch_axis=1 time_axis=0",
    "ints n = 3; s = SplitToSequence x n axis=2; y = ConcatFromSequence s axis=1 new_axis=1",
];

const EXTREMES: [i64; 13] = [0, 1, 2, 3, -1, -2, 7, 100_000, 1 << 30, 1 << 32, 1 << 55, i64::MAX, i64::MIN];

fn seeds() -> Vec<String> {
    let whole = |nodes: &&str| format!("opset 25\ninput x f32 2 4 6 8\n{}\noutput y f32", nodes.replace("; ", "\n"));
    OPERATORS.iter().map(whole).chain([BLOCK.into(), ATTENTION.into()]).collect()
}

fn is_planned(bytes: &[u8]) -> bool {
    let plan = || Model::from_bytes(bytes.into()).and_then(|model| SessionOptions::new().problems(&model, &[]));
    match std::panic::catch_unwind(plan) {
        Ok(Ok(_)) => true,
        Ok(Err(Error::Invalid(_) | Error::Unsupported(_))) => false,
        Ok(Err(other)) => panic!("{other}"),
        Err(_) => panic!("on the model {}", bytes.escape_ascii()),
    }
}

fn damaged(bytes: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..random.usize(1..3) {
        let at = random.usize(..bytes.len());
        let end = bytes.len().min(at + 8);
        match random.u8(..8) {
            0 => drop(bytes.drain(at + 1..end)),
            1 => bytes.insert(at, random.u8(..)),
            2 => bytes[at..end].copy_from_slice(&random.choice(EXTREMES).unwrap().to_le_bytes()[..end - at]),
            3 => bytes[at] ^= 1 << random.u8(..8),
            4 => bytes[at] = bytes[at].wrapping_add(1),
            _ => bytes[at] = random.u8(..6),
        }
    }
    bytes
}

/// The text with one of its whole numbers replaced, which leaves the file well formed.
fn renumbered(text: &str, random: &mut Rng) -> String {
    let mut words: Vec<String> = text.split_inclusive([' ', '\n', '=', '[', ',', ']']).map(String::from).collect();
    let numbers = (2..words.len() - 1).filter(|&index| words[index][..words[index].len() - 1].parse::<i64>().is_ok());
    let chosen = random.choice(Vec::from_iter(numbers)).unwrap();
    let end = words[chosen].len() - 1;
    words[chosen].replace_range(..end, &random.choice(EXTREMES).unwrap().to_string());
    words.concat()
}

fn mutate(rounds: usize, seed: u64, more: &[Vec<u8>]) {
    let (mut random, seeds, mut planned) = (Rng::with_seed(seed), seeds(), 0);
    seeds.iter().for_each(|text| assert!(is_planned(&file(text)), "{text}"));
    for round in 0..rounds {
        let text = renumbered(&seeds[round % seeds.len()], &mut random);
        planned += usize::from(is_planned(&file(&text)));
        is_planned(&file(&renumbered(&text, &mut random)));
        is_planned(&damaged(&file(&text), &mut random));
        random.choice(more).map(|bytes| is_planned(&damaged(bytes, &mut random)));
    }
    assert!((rounds / 20..rounds * 19 / 20).contains(&planned), "{planned} of {rounds} were planned");
}

#[test]
fn mutated_models_are_refused_or_planned() {
    mutate(500, 0, &[]);
}

#[test]
#[ignore = "`make test-onnx` writes the standard's cases, and runs this"]
fn mutated_standard_cases_are_refused_or_planned() {
    let folder = std::env::var("CLPRIM_ONNX_CASES").unwrap();
    let mut paths = Vec::from_iter(std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "onnx"));
    paths.sort();
    assert!(paths.len() > 2000);
    let seed = std::env::var("CLPRIM_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    mutate(5000, seed, &Vec::from_iter(paths.iter().map(|path| std::fs::read(path).unwrap())));
}
