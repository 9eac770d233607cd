//! Between the host, files and the device.

use clprim::half::bf16;
use clprim::num_complex::Complex32;
use clprim::{DType, Gemm, Layout, Tensor, TensorSpec, load_safetensors, save_safetensors};

use super::{assert_refused, product, square, values, whole_numbers};
use crate::common::device;

#[test]
fn transfers_that_do_not_wait_keep_their_place_in_the_queue() {
    let (a, [first, second]) = (square(device(), 0), [1, 2].map(|seed| whole_numbers(64, seed)));
    let upload = a.start_write(first.clone()).unwrap();
    let download = Gemm::new().apply(&a, &a).unwrap().start_read::<f32>().unwrap();
    drop(a.start_write(second.clone()).unwrap());
    assert!(upload.has_ended());
    assert_eq!(download.wait().unwrap(), product(&first, &first));
    assert_eq!((upload.wait().unwrap(), values(&a)), (first, second));
    assert_refused(a.start_write(vec![0f32; 3]), "64 values, not 3");
    assert_refused(a.start_read::<i32>(), "holds f32");
    assert_refused(a.permute(&[1, 0]).unwrap().start_read::<f32>(), "dense");
}

#[test]
fn a_mapped_tensor_is_the_hosts_alone_until_the_visit_ends() {
    let (a, input) = (Tensor::mappable(device(), square(device(), 0).spec()).unwrap(), whole_numbers(64, 1));
    let (sequence, y) = device().record(|| Gemm::new().apply(&a, &a)).unwrap();
    let address = |tensor: &Tensor| tensor.map(|values: &mut [f32]| values.as_ptr().addr()).unwrap();
    a.map(|mapped: &mut [f32]| {
        mapped.copy_from_slice(&input);
        assert_refused(Gemm::new().apply(&a, &a), "mapped");
        assert_refused(sequence.run(), "mapped");
        assert_refused(a.slice(0, 1..).unwrap().to_vec::<f32>(), "mapped");
        assert_refused(a.map(|_: &mut [f32]| ()), "mapped");
        assert_eq!(values(&square(device(), 1)), input, "other tensors stay usable");
    })
    .unwrap();
    sequence.run().unwrap();
    assert_eq!(y.map(|values: &mut [f32]| values.to_vec()).unwrap(), product(&input, &input));
    if device().info().unified_memory {
        assert_eq!(address(&a.slice(0, 1..).unwrap()), address(&a) + 32, "both show the buffer itself");
    }
}

#[test]
fn a_write_fills_a_view_and_nothing_else() {
    let tensor = Tensor::from_slice(device(), &[3, 2], &[0; 6]).unwrap();
    tensor.slice(0, 1..).unwrap().permute(&[1, 0]).unwrap().write(&[1, 2, 3, 4]).unwrap();
    assert_refused(tensor.slice(1, 1..).unwrap().write(&[9; 3]), "gaps");
    assert_refused(tensor.write(&[9; 5]), "6 values, not 5");
    assert_eq!(tensor.to_vec::<i32>().unwrap(), [0, 0, 1, 3, 2, 4]);
    assert_refused(tensor.broadcast_to(&[1 << 50, 3, 2]).unwrap().to_vec::<i32>(), "too large");
}

#[test]
fn a_broadcast_array_is_spelt_out_unless_it_is_too_large() {
    let row = clprim::ndarray::arr1(&[true, false]);
    let small = Tensor::from_array(device(), &row.broadcast((2, 2)).unwrap()).unwrap();
    assert_eq!(small.to_vec::<bool>().unwrap(), [true, false, true, false]);
    assert_refused(Tensor::from_array(device(), &row.broadcast((1 << 45, 2)).unwrap()), "too large");
}

#[test]
fn a_copy_to_another_device_keeps_values_and_layout() {
    let spec = TensorSpec::new(DType::F32, &[2, 4, 8]).unwrap().with_layout(Layout::ChannelsLast);
    let tensor = Tensor::from_bytes(device(), &spec, bytemuck::cast_slice(&whole_numbers(64, 0))).unwrap();
    let other = &crate::common::DEVICES[1];
    assert_eq!(tensor.to_device(other).unwrap().spec(), &spec);
    for view in [tensor.slice(2, 1..).unwrap(), tensor] {
        assert_eq!(values(&view.to_device(other).unwrap()), values(&view));
    }
}

#[test]
fn safetensors_round_trip_any_dtype_and_view() {
    let (device, folder) = (device(), tempfile::tempdir().unwrap());
    let path = folder.path().join("tensors.safetensors");
    let saved = [
        ("turned", square(device, 0).permute(&[1, 0]).unwrap()),
        ("half", Tensor::from_slice(device, &[2], &[bf16::ONE, bf16::NAN]).unwrap()),
        ("complex", Tensor::from_slice(device, &[], &[Complex32::new(1.0, -2.0)]).unwrap()),
        ("mask", Tensor::from_slice(device, &[3], &[true, false, true]).unwrap()),
        ("empty", Tensor::from_slice::<i64>(device, &[0, 3], &[]).unwrap()),
    ];
    save_safetensors(&path, saved.iter().map(|(name, tensor)| (name, tensor))).unwrap();
    assert_refused(save_safetensors(&path, [("x", &saved[0].1), ("x", &saved[1].1)]), "two tensors are named x");

    let loaded = load_safetensors(device, &path).unwrap();
    assert_eq!(loaded.len(), saved.len());
    let contents = |tensor: &Tensor| (tensor.dtype(), tensor.shape().to_vec(), tensor.to_bytes().unwrap());
    saved.iter().for_each(|(name, tensor)| assert_eq!(contents(&loaded[*name]), contents(tensor), "{name}"));

    let bytes = std::fs::read(&path).unwrap();
    for length in [0, 7, 40, bytes.len() - 1] {
        std::fs::write(&path, &bytes[..length]).unwrap();
        assert_refused(load_safetensors(device, &path), "tensors.safetensors is not a safetensors file");
    }
}
