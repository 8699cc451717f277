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
