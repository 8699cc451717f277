// Kernels for the emulator's tests. Their i64 parameters let a test plant a fault.

// sums[block] = the sum of the block's share of x[0:n]; the barrier is left out unless `wait`.
module attributes {thunder.gpu_code} {
  llvm.mlir.global internal @partials() {addr_space = 3 : i32} : !llvm.array<32 x i32>
  llvm.func @block_sum(%x: !llvm.ptr, %sums: !llvm.ptr, %n: i64, %wait: i64)
      attributes {nvvm.kernel, nvvm.maxntid = array<i32: 1024, 1, 1>} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c5 = arith.constant 5 : i32
    %c32 = arith.constant 32 : i32
    %tid = gpu.thread_id x
    %bid = gpu.block_id x
    %dim = gpu.block_dim x
    %grid = gpu.grid_dim x
    %thread = arith.index_cast %tid : index to i32
    %block = arith.index_cast %bid : index to i32
    %threads = arith.index_cast %dim : index to i32
    %blocks = arith.index_cast %grid : index to i32
    %base = arith.muli %block, %threads : i32
    %first = arith.addi %base, %thread : i32
    %step = arith.muli %blocks, %threads : i32
    %end = arith.trunci %n : i64 to i32
    %own = scf.for %i = %first to %end step %step iter_args(%sum = %c0) -> i32 : i32 {
      %p = llvm.getelementptr %x[%i] : (!llvm.ptr, i32) -> !llvm.ptr, i32
      %value = llvm.load %p : !llvm.ptr -> i32
      %next = arith.addi %sum, %value : i32
      scf.yield %next : i32
    }
    %ofWarp = scf.for %bit = %c0 to %c5 step %c1 iter_args(%sum = %own) -> i32 : i32 {
      %mask = arith.shli %c1, %bit : i32
      %other, %valid = gpu.shuffle xor %sum, %mask, %c32 : i32
      %next = arith.addi %sum, %other : i32
      scf.yield %next : i32
    }
    %partials = llvm.mlir.addressof @partials : !llvm.ptr<3>
    %lane = arith.remui %thread, %c32 : i32
    %leadsWarp = arith.cmpi eq, %lane, %c0 : i32
    scf.if %leadsWarp {
      %warp = arith.divui %thread, %c32 : i32
      %p = llvm.getelementptr %partials[%warp] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
      llvm.store %ofWarp, %p : i32, !llvm.ptr<3>
    }
    %waits = arith.trunci %wait : i64 to i1
    scf.if %waits {
      gpu.barrier
    }
    %leadsBlock = arith.cmpi eq, %thread, %c0 : i32
    scf.if %leadsBlock {
      %warps = arith.divui %threads, %c32 : i32
      %total = scf.for %warp = %c0 to %warps step %c1 iter_args(%sum = %c0) -> i32 : i32 {
        %p = llvm.getelementptr %partials[%warp] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
        %value = llvm.load %p : !llvm.ptr<3> -> i32
        %next = arith.addi %sum, %value : i32
        scf.yield %next : i32
      }
      %p = llvm.getelementptr %sums[%block] : (!llvm.ptr, i32) -> !llvm.ptr, i32
      llvm.store %total, %p : i32, !llvm.ptr
    }
    llvm.return
  }
}

// A race in global memory: every thread writes its block and thread numbers to one place.
module attributes {thunder.gpu_code} {
  llvm.func @last_wins(%out: !llvm.ptr) attributes {nvvm.kernel, nvvm.maxntid = array<i32: 64, 1, 1>} {
    %tid = gpu.thread_id x
    %bid = gpu.block_id x
    %thread = arith.index_cast %tid : index to i32
    %block = arith.index_cast %bid : index to i32
    %both = vector.from_elements %block, %thread : vector<2xi32>
    llvm.store %both, %out {alignment = 4} : vector<2xi32>, !llvm.ptr
    llvm.return
  }
}

// Copies 16 bytes from x + from to tile + into, and then the start of the tile to out.
module attributes {thunder.gpu_code} {
  llvm.mlir.global internal @tile() {addr_space = 3 : i32, alignment = 16} : !llvm.array<8 x i32>
  llvm.func @stage(%x: !llvm.ptr, %out: !llvm.ptr, %from: i64, %into: i64) attributes {nvvm.kernel} {
    %source = llvm.getelementptr %x[%from] : (!llvm.ptr, i64) -> !llvm.ptr, i32
    %values = llvm.load %source {alignment = 16} : !llvm.ptr -> vector<4xi32>
    %tile = llvm.mlir.addressof @tile : !llvm.ptr<3>
    %place = llvm.getelementptr %tile[%into] : (!llvm.ptr<3>, i64) -> !llvm.ptr<3>, i32
    llvm.store %values, %place {alignment = 16} : vector<4xi32>, !llvm.ptr<3>
    %start = llvm.load %tile {alignment = 16} : !llvm.ptr<3> -> vector<4xi32>
    llvm.store %start, %out {alignment = 16} : vector<4xi32>, !llvm.ptr
    llvm.return
  }
}

// x[i] = x[x[i]] for the i below both 4 and n, which must not be negative.
module attributes {thunder.gpu_code} {
  llvm.func @masked(%x: !llvm.ptr, %n: i64) attributes {nvvm.kernel} {
    %c0 = arith.constant 0 : i64
    %ok = arith.cmpi sge, %n, %c0 : i64
    cf.assert %ok, "the count is negative"
    %zeros = arith.constant dense<0> : vector<4xi32>
    %lanes = arith.constant dense<[0, 1, 2, 3]> : vector<4xi64>
    %limit = vector.broadcast %n : i64 to vector<4xi64>
    %mask = arith.cmpi slt, %lanes, %limit : vector<4xi64>
    %indices = llvm.intr.masked.load %x, %mask, %zeros {alignment = 4 : i32}
        : (!llvm.ptr, vector<4xi1>, vector<4xi32>) -> vector<4xi32>
    %places = llvm.getelementptr %x[%indices] : (!llvm.ptr, vector<4xi32>) -> vector<4x!llvm.ptr>, i32
    %values = llvm.intr.masked.gather %places, %mask, %zeros {alignment = 4 : i32}
        : (vector<4x!llvm.ptr>, vector<4xi1>, vector<4xi32>) -> vector<4xi32>
    llvm.intr.masked.store %values, %x, %mask {alignment = 4 : i32}
        : vector<4xi32>, vector<4xi1> into !llvm.ptr
    llvm.return
  }
}

// Threads below `a` meet at one barrier, and the rest below `b` at another. Those below `c` shuffle.
module attributes {thunder.gpu_code} {
  llvm.func @diverge(%a: i64, %b: i64, %c: i64) attributes {nvvm.kernel} {
    %c32 = arith.constant 32 : i32
    %tid = gpu.thread_id x
    %thread = arith.index_cast %tid : index to i64
    %belowA = arith.cmpi slt, %thread, %a : i64
    %belowB = arith.cmpi slt, %thread, %b : i64
    %belowC = arith.cmpi slt, %thread, %c : i64
    scf.if %belowA {
      gpu.barrier
    } else {
      scf.if %belowB {
        gpu.barrier
      }
    }
    scf.if %belowC {
      %other, %valid = gpu.shuffle xor %c32, %c32, %c32 : i32
    }
    llvm.return
  }
}

// out[thread] = bf16(rsqrt(exp(x[thread])))
module attributes {thunder.gpu_code} {
  llvm.func @__nv_expf(f32) -> f32
  llvm.func @__nv_rsqrtf(f32) -> f32
  llvm.func @math(%x: !llvm.ptr, %out: !llvm.ptr) attributes {nvvm.kernel} {
    %tid = gpu.thread_id x
    %thread = arith.index_cast %tid : index to i64
    %source = llvm.getelementptr %x[%thread] : (!llvm.ptr, i64) -> !llvm.ptr, f32
    %0 = llvm.load %source : !llvm.ptr -> f32
    %1 = llvm.call @__nv_expf(%0) : (f32) -> f32
    %2 = llvm.call @__nv_rsqrtf(%1) : (f32) -> f32
    %3 = arith.truncf %2 : f32 to bf16
    %place = llvm.getelementptr %out[%thread] : (!llvm.ptr, i64) -> !llvm.ptr, bf16
    llvm.store %3, %place : bf16, !llvm.ptr
    llvm.return
  }
}

// out = a < b ? |a * b + a| : max(-a - b, b)
!eight = vector<8xbf16>
module attributes {thunder.gpu_code} {
  llvm.func @packed(%x: !llvm.ptr, %y: !llvm.ptr, %out: !llvm.ptr) attributes {nvvm.kernel} {
    %thread = nvvm.read.ptx.sreg.tid.x : i32
    %p = llvm.getelementptr %x[%thread] : (!llvm.ptr, i32) -> !llvm.ptr, !eight
    %q = llvm.getelementptr %y[%thread] : (!llvm.ptr, i32) -> !llvm.ptr, !eight
    %r = llvm.getelementptr %out[%thread] : (!llvm.ptr, i32) -> !llvm.ptr, !eight
    %a = llvm.load %p : !llvm.ptr -> !eight
    %b = llvm.load %q : !llvm.ptr -> !eight
    %0 = llvm.fmul %a, %b : !eight
    %1 = llvm.fadd %0, %a : !eight
    %2 = llvm.intr.fabs(%1) : (!eight) -> !eight
    %3 = llvm.fneg %a : !eight
    %4 = llvm.fsub %3, %b : !eight
    %5 = llvm.intr.maximum(%4, %b) : (!eight, !eight) -> !eight
    %6 = llvm.fpext %5 : !eight to vector<8xf64>
    %7 = llvm.fptrunc %6 : vector<8xf64> to !eight
    %less = llvm.fcmp "olt" %a, %b : !eight
    %8 = llvm.select %less, %2, %7 : vector<8xi1>, !eight
    llvm.store %8, %r : !eight, !llvm.ptr
    llvm.return
  }
}

// out = [2^x, log2(x), 1 / x, 1 / sqrt(x), the bytes that `selector` picks], for x = out[0]
module attributes {thunder.gpu_code} {
  llvm.func @intrinsics(%out: !llvm.ptr, %selector: i64) attributes {nvvm.kernel} {
    %zero = arith.constant 0 : i32
    %low = arith.constant 0x33221100 : i32
    %high = arith.constant 0x87665544 : i32
    %nibbles = arith.trunci %selector : i64 to i32
    %isSet = arith.cmpi ne, %nibbles, %zero : i32
    llvm.intr.assume %isSet : i1
    %x = llvm.load %out : !llvm.ptr -> f32
    %0 = llvm.call_intrinsic "llvm.nvvm.ex2.approx.ftz.f32"(%x) : (f32) -> f32
    %1 = llvm.call_intrinsic "llvm.nvvm.lg2.approx.ftz.f"(%x) : (f32) -> f32
    %2 = llvm.call_intrinsic "llvm.nvvm.rcp.approx.ftz.f"(%x) : (f32) -> f32
    %3 = llvm.call_intrinsic "llvm.nvvm.rsqrt.approx.ftz.f"(%x) : (f32) -> f32
    %4 = llvm.call_intrinsic "llvm.nvvm.prmt"(%low, %high, %nibbles) : (i32, i32, i32) -> i32
    %floats = vector.from_elements %0, %1, %2, %3 : vector<4xf32>
    llvm.store %floats, %out : vector<4xf32>, !llvm.ptr
    %last = llvm.getelementptr %out[4] : (!llvm.ptr) -> !llvm.ptr, i32
    llvm.store %4, %last : i32, !llvm.ptr
    llvm.return
  }
}

// The rest is for the emulator alone: a relaxed arrival needs newer PTX than we write.

// Each block stores its number with the next of its cluster, and then loads from the block `hops`
// further on. The nibbles of `plan` say how it synchronizes before the store, the load and the end.
module attributes {thunder.gpu_code} {
  llvm.mlir.global external @inbox() {addr_space = 3 : i32, alignment = 16 : i64} : !llvm.array<0 x i8>
  llvm.func @exchange(%out: !llvm.ptr, %plan: i64, %hops: i64)
      attributes {nvvm.kernel, nvvm.cluster_dim = array<i32: 4, 1, 1>} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c4 = arith.constant 4 : i32
    %c12 = arith.constant 12 : i32
    %c15 = arith.constant 15 : i32
    %thread = nvvm.read.ptx.sreg.tid.x : i32
    %block = nvvm.read.ptx.sreg.ctaid.x : i32
    %rank = arith.remui %block, %c4 : i32
    %leads = arith.cmpi eq, %rank, %c0 : i32
    %steps = arith.trunci %plan : i64 to i32
    %distance = arith.trunci %hops : i64 to i32
    %inbox = llvm.mlir.addressof @inbox : !llvm.ptr<3>
    %slot = llvm.getelementptr %inbox[%thread] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
    scf.for %shift = %c0 to %c12 step %c4 : i32 {
      %code = arith.shrui %steps, %shift : i32
      %step = arith.andi %code, %c15 : i32
      %case = arith.index_cast %step : i32 to index
      scf.index_switch %case
      case 1 { nvvm.cluster.arrive {aligned} nvvm.cluster.wait {aligned} scf.yield }
      case 2 { nvvm.cluster.arrive.relaxed {aligned} nvvm.cluster.wait {aligned} scf.yield }
      case 3 { nvvm.cluster.arrive {aligned} scf.yield }
      case 4 { nvvm.cluster.wait {aligned} scf.yield }
      case 5 { scf.if %leads { nvvm.cluster.arrive nvvm.cluster.wait } scf.yield }
      case 6 { nvvm.cluster.arrive nvvm.cluster.arrive scf.yield }
      default { }
      %stores = arith.cmpi eq, %shift, %c0 : i32
      scf.if %stores {
        %after = arith.addi %rank, %c1 : i32
        %next = arith.remui %after, %c4 : i32
        %theirs = nvvm.mapa %slot, %next : !llvm.ptr<3> -> !llvm.ptr<7>
        llvm.store %block, %theirs : i32, !llvm.ptr<7>
      }
      %loads = arith.cmpi eq, %shift, %c4 : i32
      scf.if %loads {
        // 4 hops lead out of the cluster.
        %ahead = arith.addi %rank, %distance : i32
        %around = arith.remui %ahead, %c4 : i32
        %leaves = arith.cmpi eq, %distance, %c4 : i32
        %source = arith.select %leaves, %c4, %around : i32
        %theirs = nvvm.mapa %slot, %source : !llvm.ptr<3> -> !llvm.ptr<7>
        %value = llvm.load %theirs : !llvm.ptr<7> -> i32
        %place = llvm.getelementptr %out[%block] : (!llvm.ptr, i32) -> !llvm.ptr, i32
        llvm.store %value, %place : i32, !llvm.ptr
      }
    }
    llvm.return
  }
}
