// RUN: thunder-opt %s --thunder-order-for-memory=released=0 | FileCheck %s
// RUN: thunder-opt %s --thunder-order-for-memory='gain=1000000000' | FileCheck %s --check-prefix=KEPT

!big = !thunder.tensor<[1024, 1024], f32>
!one = !thunder.tensor<[], f32>

// CHECK-LABEL: func.func @branches
// CHECK-NEXT: aten.sin
// CHECK-NEXT: aten.sum
// CHECK-NEXT: aten.cos
// CHECK-NEXT: aten.sum
// KEPT-LABEL: func.func @branches
// KEPT-NEXT: aten.sin
// KEPT-NEXT: aten.cos
func.func @branches(%unused: !one, %x: !big) -> (!one, !one) {
  %0 = thunder.aten.sin(%x) : (!big) -> !big
  %1 = thunder.aten.cos(%x) : (!big) -> !big
  %2 = thunder.aten.sum(%0) : (!big) -> !one
  %3 = thunder.aten.sum(%1) : (!big) -> !one
  return %2, %3 : !one, !one
}

// CHECK-LABEL: func.func @released
// CHECK-NEXT: aten.sum
// CHECK-NEXT: aten.sin
func.func @released(%saved: !big, %x: !big) -> (!big, !one) {
  %0 = thunder.aten.sin(%x) : (!big) -> !big
  %1 = thunder.aten.sum(%saved) : (!big) -> !one
  return %0, %1 : !big, !one
}

// CHECK-LABEL: func.func @written
// CHECK-NEXT: aten.sin
// CHECK-NEXT: aten.cos
// CHECK-NEXT: copy_
func.func @written(%y: !one, %x: !big) -> (!one, !one) {
  %0 = thunder.aten.sin(%x) : (!big) -> !big
  %1 = thunder.aten.cos(%x) : (!big) -> !big
  %w = thunder.call "aten::copy_"(%y, %y) mutates aliases : (!one, !one) -> !one
  %2 = thunder.aten.sum(%0) : (!big) -> !one
  %3 = thunder.aten.sum(%1) : (!big) -> !one
  return %2, %3 : !one, !one
}

// CHECK-LABEL: func.func @asserted
// CHECK-NEXT: aten.sin
// CHECK-NEXT: _assert_async
func.func @asserted(%saved: !big, %x: !big, %holds: !one) -> (!big, !one) {
  %0 = thunder.aten.sin(%x) : (!big) -> !big
  thunder.call "aten::_assert_async"(%holds) ordered : (!one) -> ()
  %1 = thunder.aten.sum(%saved) : (!big) -> !one
  return %0, %1 : !big, !one
}
