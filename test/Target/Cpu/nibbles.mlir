// RUN: thunder-opt %s --thunder-pipeline="executors=cpu threads=2 cpu=znver4 until=schedule" | FileCheck %s
// RUN: thunder-opt %s --thunder-pipeline="executors=cpu threads=2 cpu=skylake-avx512 until=schedule" | FileCheck %s --check-prefix=PLAIN --implicit-check-not=nibbles
// Another order of the levels, or a narrower mask, is no such prologue.
// RUN: sed 's/step <4>/step <2>/' %s | thunder-opt --thunder-pipeline="executors=cpu threads=2 cpu=znver4 until=schedule" | FileCheck %s --check-prefix=PLAIN --implicit-check-not=nibbles
// RUN: sed 's/full 15/full 7/' %s | thunder-opt --thunder-pipeline="executors=cpu threads=2 cpu=znver4 until=schedule" | FileCheck %s --check-prefix=PLAIN --implicit-check-not=nibbles
// RUN: thunder-opt %s --thunder-pipeline="executors=cpu threads=2 cpu=znver4 until=schedule" | sed 's/full 15/full 7/' | not thunder-translate --to-plan 2>&1 | FileCheck %s --check-prefix=REFUSED

// CHECK: ahead = 640
// CHECK-SAME: nibbles = 1
// PLAIN: style = "dots"
// REFUSED: 'nibbles' needs 4-bit weights in groups of 32 with bf16 scales

!packed = !thunder.tensor<[64, 5, 16], u8>
!bytes = !thunder.tensor<[64, 5, 2, 16], u8>
!levels = !thunder.tensor<[64, 5, 2, 16], i32>
!grouped = !thunder.tensor<[64, 5, 2, 16], f32>
!halves = !thunder.tensor<[64, 5], bf16>
!singles = !thunder.tensor<[64, 5], f32>
!weight = !thunder.tensor<[64, 160], f32>
!turned = !thunder.tensor<[160, 64], f32, strides [1, 160]>
!token = !thunder.tensor<[1, 160], f32>
!row = !thunder.tensor<[1, 64], f32>

func.func @four_bits(%packed: !packed, %scales: !halves, %offsets: !halves, %x: !token) -> !row {
  %0 = thunder.prims.iota start <0> step <4> : !thunder.tensor<[2], i64>
  %1 = thunder.prims.convert_element_type %0 : (!thunder.tensor<[2], i64>) -> !thunder.tensor<[2], i32>
  %shifts = thunder.prims.broadcast_in_dim %1, [2] : !thunder.tensor<[2], i32> -> !levels
  %2 = thunder.prims.broadcast_in_dim %packed, [0, 1, 3] : !packed -> !bytes
  %3 = thunder.prims.convert_element_type %2 : (!bytes) -> !levels
  %4 = thunder.prims.bitwise_right_shift %3, %shifts : !levels
  %mask = thunder.prims.full 15 : !levels
  %5 = thunder.prims.bitwise_and %4, %mask : !levels
  %6 = thunder.prims.convert_element_type %5 : (!levels) -> !grouped
  %7 = thunder.prims.convert_element_type %scales : (!halves) -> !singles
  %8 = thunder.prims.broadcast_in_dim %7, [0, 1] : !singles -> !grouped
  %9 = thunder.prims.mul %6, %8 : !grouped
  %10 = thunder.prims.convert_element_type %offsets : (!halves) -> !singles
  %11 = thunder.prims.broadcast_in_dim %10, [0, 1] : !singles -> !grouped
  %12 = thunder.prims.add %9, %11 : !grouped
  %13 = thunder.prims.reshape %12 : !grouped -> !weight
  %14 = thunder.prims.transpose %13, [1, 0] : !weight -> !turned
  %15 = thunder.call "aten::mm"(%x, %14) : (!token, !turned) -> !row
  return %15 : !row
}
