// RUN: thunder-translate %s --to-trace > %t.py
// RUN: FileCheck %s < %t.py
// RUN: %python -m ast %t.py

!f = !thunder.tensor<[4], f32>
!b = !thunder.tensor<[4], bool>
!u = !thunder.tensor<[4], u8>
!i = !thunder.tensor<[4], i64>
!m = !thunder.tensor<[2, 2], f32>
!s = !thunder.tensor<[], f32>

// CHECK: import thunder.core.prims as prims

// CHECK-LABEL: def full_is_a_number_of_the_tensors_kind(
//  CHECK-NOT: prims.full
//      CHECK: t0 = prims.div(2.0, arg0)
// CHECK-NEXT: t1 = prims.where(arg1, t0, 2.0)
func.func @full_is_a_number_of_the_tensors_kind(%x: !f, %p: !b) -> !f {
  %two = thunder.prims.full 2 : !f
  %0 = "thunder.prims.div"(%two, %x) : (!f, !f) -> !f
  %1 = "thunder.prims.where"(%p, %0, %two) : (!b, !f, !f) -> !f
  return %1 : !f
}

// CHECK-LABEL: def full_stays_without_a_tensor_beside_it(
//      CHECK: t0 = prims.full((4,), 2.0, device="cpu", dtype=torch.float32)
// CHECK-NEXT: t1 = prims.where(arg0, t0, t0)
func.func @full_stays_without_a_tensor_beside_it(%p: !b) -> !f {
  %two = thunder.prims.full 2.0 : !f
  %0 = "thunder.prims.where"(%p, %two, %two) : (!b, !f, !f) -> !f
  return %0 : !f
}

// CHECK-LABEL: def full_stays_if_it_wraps(
//      CHECK: t0 = prims.full((4,), -1, device="cpu", dtype=torch.uint8)
// CHECK-NEXT: t1 = prims.add(arg0, t0)
func.func @full_stays_if_it_wraps(%x: !u) -> !u {
  %all = thunder.prims.full -1 : !u
  %0 = "thunder.prims.add"(%x, %all) : (!u, !u) -> !u
  return %0 : !u
}

// CHECK-LABEL: def attributes(
//      CHECK: t0 = prims.iota(4, start=3, step=-1, device="cpu", dtype=torch.int64)
// CHECK-NEXT: t1 = prims.convert_element_type(t0, torch.float32)
// CHECK-NEXT: t2 = prims.index(t1, [t0], (-1,), check="gather")
// CHECK-NEXT: t3 = prims.slice_prim(t2, (1,), (4,), (2,))
// CHECK-NEXT: t4 = prims.pad(t3, 0.0, ((1, 0, 1),))
// CHECK-NEXT: t5 = prims.update_slice(t4, t3, (2,), (1,))
// CHECK-NEXT: t6 = prims.cat([t3, t3], 0)
// CHECK-NEXT: t7 = prims.reshape(t6, (2, 2))
// CHECK-NEXT: t8 = prims.transpose(t7, (1, 0))
// CHECK-NEXT: t9 = prims.flip(t8, (0,))
// CHECK-NEXT: t10 = prims.sum(t9, (0, 1)) # t10: "cpu f32[]"
!h = !thunder.tensor<[2], f32>
func.func @attributes() -> !s {
  %0 = thunder.prims.iota start <3> step <-1> : !i
  %1 = "thunder.prims.convert_element_type"(%0) : (!i) -> !f
  %2 = thunder.prims.index %1[%0] dims [-1] check gather : (!f, !i) -> !f
  %3 = thunder.prims.slice %2 starts [1] steps [2] : !f -> !h
  %zero = thunder.prims.full 0.0 : !s
  %4 = thunder.prims.pad %3, %zero low [1] interior [1] : (!h, !s) -> !f
  %5 = thunder.prims.update_slice %4, %3 starts [2] steps [1] : (!f, !h) -> !f
  %6 = thunder.prims.cat %3, %3 dim 0 : (!h, !h) -> !f
  %7 = thunder.prims.reshape %6 : !f -> !m
  %8 = thunder.prims.transpose %7, [1, 0] : !m -> !m
  %9 = thunder.prims.flip %8, [0] : !m -> !m
  %10 = thunder.prims.sum %9, [0, 1] : !m -> !s
  return %10 : !s
}
