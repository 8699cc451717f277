// Loading, inputs, sizes, views and lifetimes.

#include "Harness.h"

#include "thunder/Runtime/Program_generated.h"

#include <c10/core/InferenceMode.h>

namespace thunder::test {
namespace {

const char *const kViews = R"(
  !x = !thunder.tensor<[s0, 4], f32>
  !t = !thunder.tensor<[4, s0], f32, strides [1, 4]>
  !part = !thunder.tensor<[2, s0 - 1], f32, strides [2, 4]>
  func.func @graph(%x: !x, %n: !thunder.int<2*s0>) -> !part {
    %t = thunder.prims.transpose %x, [1, 0] : !x -> !t
    %part = thunder.prims.slice %t starts [1, 1] steps [2, 1] : !t -> !part
    return %part : !part
  })";

at::Tensor viewsInEager(const at::Tensor &x) { return x.t().slice(0, 1, 4, 2).slice(1, 1); }

TEST(View, SharesStorageAndVersionWithItsBase) {
  Program program(compile(kViews));
  for (int64_t rows : {1, 3, 8}) {
    at::Tensor x = ramp({rows + 2, 4}).slice(0, 2);
    at::Tensor part = program.run({x, 2 * rows}).at(0).toTensor();
    EXPECT_TRUE(matches(part, viewsInEager(x)));
    EXPECT_TRUE(part.is_alias_of(x));
    x.add_(1);
    EXPECT_EQ(part._version(), x._version());
  }
}

TEST(View, WorksOnInferenceTensors) {
  Program program(compile(kViews));
  at::Tensor x = [] {
    c10::InferenceMode inference;
    return ramp({3, 4});
  }();
  at::Tensor part = program.run({x, 6}).at(0).toTensor();
  EXPECT_TRUE(part.is_inference());
  EXPECT_TRUE(matches(part, viewsInEager(ramp({3, 4}))));
}

TEST(Input, OtherStridesAreCopied) {
  at::Tensor x = ramp({4, 3}).t();
  EXPECT_TRUE(matches(Program(compile(kViews)).run({x, 6}).at(0), viewsInEager(x)));
}

TEST(Input, AWrongOneIsNamed) {
  Program program(compile(kViews));
  auto run = [&](Stack inputs) { return [&program, inputs] { program.run(inputs); }; };
  at::Tensor x = ramp({3, 4});
  EXPECT_TRUE(raises<c10::TypeError>("takes 2 inputs, but got 1", run({x})));
  EXPECT_TRUE(raises<c10::TypeError>("input 0 must be a tensor, not None", run({IValue(), 6})));
  EXPECT_TRUE(raises<c10::TypeError>("input 1 must be an int, not Double", run({x, 6.0})));
  EXPECT_TRUE(raises("input 1 is 5, but the program expects 6", run({x, 5})));
  EXPECT_TRUE(raises("expects more dimensions", run({x.sum(), 6})));
  EXPECT_TRUE(raises("sizes [3, 5], but the program expects [3, 4]", run({ramp({3, 5}), 6})));
  EXPECT_TRUE(raises("dtype Int, but the program expects Float", run({x.to(at::kInt), 6})));
  EXPECT_TRUE(raises("is on meta", run({x.to(at::kMeta), 6})));
  EXPECT_TRUE(raises("plain strided tensor", run({x.to_sparse(), 6})));
  x.storage().set_nbytes(0);
  EXPECT_TRUE(raises("its storage has shrunk", run({x, 6})));
}

TEST(Input, AMutatedOneIsNeverCopied) {
  Program program(compile(R"(
    !x = !thunder.tensor<[2, 3], f32>
    !flat = !thunder.tensor<[6], f32>
    func.func @graph(%x: !x, %new: !flat) {
      %flat = thunder.prims.reshape %x : !x -> !flat
      %same = thunder.call "aten::copy_"(%flat, %new) mutates aliases : (!flat, !flat) -> !flat
      return
    })"));
  at::Tensor x = ramp({2, 3});
  EXPECT_TRUE(program.run({x, -ramp({6})}).empty());
  EXPECT_TRUE(matches(x, -ramp({2, 3})));
  EXPECT_TRUE(raises("mutates it", [&] { program.run({ramp({3, 2}).t(), ramp({6})}); }));
}

TEST(Input, DiesAtItsLastUseAndObjectsPassThrough) {
  std::string bytes = compile(R"(
    !x = !thunder.tensor<[2], f32>
    func.func @graph(%x: !x, %mesh: !thunder.object) -> (!x, !thunder.object) {
      %y = thunder.call "aten::neg"(%x) : (!x) -> !x
      thunder.callback "look"() ordered : () -> ()
      return %y, %mesh : !x, !thunder.object
    })");
  Stack inputs{ramp({2}).clone(), "a mesh"};
  c10::weak_intrusive_ptr watched(inputs[0].toTensor().getIntrusivePtr());
  bool wasDead = false;
  Program program(bytes, everyCallback([&](Stack &) { wasDead = watched.expired(); }));
  EXPECT_EQ(program.run(std::move(inputs)).at(1).toStringRef(), "a mesh");
  EXPECT_TRUE(wasDead);
}

TEST(Size, RoundsAsPythonAndRaisesOnZero) {
  Program program(compile(R"(
    !q = !thunder.int<floordiv(n0, s0)>
    !r = !thunder.int<max(mod(n0, s0), 1) + min(n0, 0)>
    func.func @graph(%a: !thunder.int<n0>, %b: !thunder.int<s0>) -> (!q, !r) {
      %q = thunder.size : !q
      %r = thunder.size : !r
      return %q, %r : !q, !r
    })"));
  EXPECT_EQ(program.run({-7, 3}), (Stack{-3, -5}));
  EXPECT_TRUE(raises("ZeroDivisionError", [&] { program.run({1, 0}); }));
  EXPECT_TRUE(raises("cannot be negative", [&] { program.run({1, -1}); }));
}

TEST(Constant, HoldsItsElements) {
  Program program(compile(R"(
    !a = !thunder.tensor<[2, 2], f32>
    !b = !thunder.tensor<[3], i64>
    func.func @graph() -> (!a, !b) {
      %a = thunder.constant dense<[0.0, 1.0, 2.0, 3.0]> : vector<4xf32> -> !a
      %b = thunder.constant dense<7> : vector<3xi64> -> !b
      return %a, %b : !a, !b
    })"));
  Stack results = program.run({});
  EXPECT_TRUE(matches(results.at(0), ramp({2, 2})));
  EXPECT_TRUE(matches(results.at(1), ramp({3}).to(at::kLong).fill_(7)));
}

std::string edited(const std::string &bytes, void (*edit)(format::ProgramT &)) {
  std::unique_ptr<format::ProgramT> program = format::UnPackProgram(bytes.data());
  edit(*program);
  flatbuffers::FlatBufferBuilder builder;
  format::FinishProgramBuffer(builder, format::Program::Pack(builder, program.get()));
  return {reinterpret_cast<const char *>(builder.GetBufferPointer()), builder.GetSize()};
}

TEST(Load, RefusesForeignNewerAndInconsistentPrograms) {
  std::string bytes = compile(kViews);
  auto load = [&](void (*edit)(format::ProgramT &)) {
    return [&bytes, edit] { Program program(edited(bytes, edit)); };
  };
  EXPECT_TRUE(raises("not a Thunder program", [] { Program program("func.func @graph()"); }));
  EXPECT_TRUE(raises("version 2, which is newer", load([](auto &p) { p.version = 2; })));
  EXPECT_TRUE(raises("a slot is out of range", load([](auto &p) { p.outputs[0] = 99; })));
  EXPECT_TRUE(raises("a type is out of range", load([](auto &p) { p.types.pop_back(); })));
  EXPECT_TRUE(raises("before it is known", load([](auto &p) { p.types[0]->sizes[0] = 99; })));
  EXPECT_TRUE(raises("is no symbol", load([](auto &p) { p.sizes[0]->op = {}; })));
}

TEST(Load, TakesBytesAtAnyAddress) {
  std::string shifted = " " + compile(kViews);
  Program program(std::string_view(shifted).substr(1));
  EXPECT_TRUE(matches(program.run({ramp({3, 4}), 6}).at(0), viewsInEager(ramp({3, 4}))));
}

TEST(Load, RefusesACutProgram) {
  std::string bytes = compile(kViews);
  // The last few bytes can be padding.
  for (size_t length = 0; length + alignof(int64_t) < bytes.size(); ++length)
    EXPECT_THROW(Program(bytes.substr(0, length)), c10::Error) << length;
}

TEST(Load, ADamagedProgramRaisesOrStaysInBounds) {
  const std::string bytes = compile(kViews);
  size_t refused = 0;
  for (size_t position = 0; position < bytes.size(); ++position)
    for (int flipped : {0x01, 0x04, 0xFF}) {
      std::string damaged = bytes;
      damaged[position] = char(damaged[position] ^ flipped);
      try {
        Program(damaged).run({ramp({3, 4}), 6});
      } catch (const c10::Error &) {
        ++refused;
      }
    }
  EXPECT_GT(refused, bytes.size());
}

} // namespace
} // namespace thunder::test
