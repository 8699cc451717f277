// RUN: thunder-opt %s --thunder-choose-layouts | FileCheck %s
// RUN: thunder-opt %s --thunder-choose-layouts=executors=torch | FileCheck %s --check-prefix=OFF
// OFF-NOT: strides

!x = !thunder.tensor<[1, 32, 28, 28], f32>
!depthwise = !thunder.tensor<[32, 1, 3, 3], f32>
!flat = !thunder.tensor<[1, 25088], f32>

// The image is turned once on its way in, and once for the view, which can tell.
// CHECK-LABEL: @between_convolutions
//  CHECK-NEXT: clone(%arg0) {{.*}} strides [25088, 1, 896, 32]>{{$}}
//  CHECK-NEXT: convolution{{.*}} strides [25088, 1, 896, 32]>{{$}}
//  CHECK-NEXT: relu{{.*}} strides [25088, 1, 896, 32]>{{$}}
//  CHECK-NEXT: convolution{{.*}} strides [25088, 1, 896, 32]>{{$}}
//  CHECK-NEXT: %[[BACK:.*]] = thunder.aten.clone{{.*}} -> !thunder.tensor<[1, 32, 28, 28], f32>{{$}}
//  CHECK-NEXT: view(%[[BACK]]
func.func @between_convolutions(%x: !x, %w: !depthwise) -> !flat {
  %0 = thunder.call "aten::convolution"(%x, %w, none, [1], [1], [1], false, [0], 32) : (!x, !depthwise) -> !x
  %1 = thunder.aten.relu(%0) : (!x) -> !x
  %2 = thunder.call "aten::convolution"(%1, %w, none, [1], [1], [1], false, [0], 32) : (!x, !depthwise) -> !x
  %3 = thunder.aten.view(%2, [1, 25088]) aliases : (!x) -> !flat
  return %3 : !flat
}

!small = !thunder.tensor<[1, 512, 7, 7], f32>
!dense = !thunder.tensor<[512, 512, 3, 3], f32>

// To reorder so many weights on each call would cost more than it gains.
// CHECK-LABEL: @many_weights
//   CHECK-NOT: strides
func.func @many_weights(%x: !small, %w: !dense) -> !small {
  %0 = thunder.call "aten::convolution"(%x, %w, none, [1], [1], [1], false, [0], 1) : (!small, !dense) -> !small
  return %0 : !small
}

// CHECK-LABEL: @frozen_weights
//       CHECK: convolution{{.*}} strides
func.func @frozen_weights(%x: !small, %w: !dense {thunder.frozen}) -> !small {
  %0 = thunder.call "aten::convolution"(%x, %w, none, [1], [1], [1], false, [0], 1) : (!small, !dense) -> !small
  return %0 : !small
}
