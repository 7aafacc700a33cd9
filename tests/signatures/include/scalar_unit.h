// The device compiler's calls that belong outside a vector scope.
#pragma once
#pragma clang system_header

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_ALL, PIPE_FIX = 10 };
enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

// As CANN 8.1.RC1 declares them.
void set_flag(pipe_t, pipe_t, uint64_t event);
void wait_flag(pipe_t, pipe_t, uint64_t event);
void pipe_barrier(pipe_t);
int64_t get_ctrl();
void set_ctrl(uint64_t);
uint64_t sbitset0(uint64_t, int64_t bit);
uint64_t sbitset1(uint64_t, int64_t bit);
int64_t get_block_idx();
int64_t get_block_num();
int64_t get_subblockid();
int64_t get_subblockdim();

// Inferred from call sites in hicann/pypto, hw-native-sys/pto-isa and cannmirror/asc-devkit.
void get_buf(pipe_t, uint8_t id, bool mode);
void rls_buf(pipe_t, uint8_t id, bool mode);
void set_intra_block(pipe_t, uint64_t id);
void wait_intra_block(pipe_t, uint64_t id);
void ffts_cross_core_sync(pipe_t, uint64_t message);
void wait_flag_dev(pipe_t, uint64_t id);
uint64_t get_imm(uint64_t);
int64_t get_sys_cnt();
enum cache_line_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum dcci_dst_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
void dcci(__gm__ void*, cache_line_t, dcci_dst_t);
void dcci(__ubuf__ void*, cache_line_t, dcci_dst_t);

// Call sites in asc-devkit: DataSyncBarrier, ReadGmByPassDCache, WriteGmByPassDCache and asc_mark_stamp.
enum mem_dsb_t { DSB_ALL, DSB_DDR, DSB_UB };
void dsb(mem_dsb_t);
uint64_t ld_dev(__gm__ uint32_t*, int16_t offset), ld_dev(__gm__ uint64_t*, int16_t offset);
void st_dev(uint32_t, __gm__ uint32_t*, int16_t offset), st_dev(uint64_t, __gm__ uint64_t*, int16_t offset);
namespace bisheng::cce {
template <pipe_t>
void mark_stamp(uint16_t id);
}

// Call sites in asc-devkit: PreLoad, in dav_3510/kernel_operator_cache_impl.h.
int64_t get_pc();
void preload(const void* address, int64_t length);

// Upstream's backend_cce_atomic_ops.cpp. A vector core's threads have more, in simt.h.
#define CCE_SCALAR_NUMBER(T)                                                                              \
    T atomicAdd(__gm__ T*, T), atomicSub(__gm__ T*, T), atomicMax(__gm__ T*, T), atomicMin(__gm__ T*, T), \
        atomicExch(__gm__ T*, T), atomicCAS(__gm__ T*, T, T);
#define CCE_SCALAR_INTEGER(T) \
    CCE_SCALAR_NUMBER(T) T atomicAnd(__gm__ T*, T), atomicOr(__gm__ T*, T), atomicXOr(__gm__ T*, T);
#define CCE_SCALAR_UNSIGNED(T) CCE_SCALAR_INTEGER(T) T atomicInc(__gm__ T*, T), atomicDec(__gm__ T*, T);
CCE_SCALAR_NUMBER(float)
CCE_SCALAR_INTEGER(int32_t)
CCE_SCALAR_INTEGER(int64_t)
CCE_SCALAR_UNSIGNED(uint32_t)
CCE_SCALAR_UNSIGNED(uint64_t)

namespace cce {
void printf(const char* format, ...);
}

#if defined(__DAV_CUBE__)
void copy_data_align64(uint8_t* local, __gm__ uint8_t* source, uint64_t bytes);
#else
void copy_data_align64(uint8_t* local, __ubuf__ uint8_t* source, uint64_t bytes);
void copy_gm_to_ubuf_align_v2(__ubuf__ uint8_t* destination, __gm__ uint8_t* source, uint8_t stream, uint32_t bursts,
                              uint32_t burst_bytes, uint8_t left_padding, uint8_t right_padding, bool constant_padding,
                              uint8_t cache_mode, uint64_t source_stride, uint32_t destination_stride);
int64_t get_ar();
void set_vector_mask(uint64_t high, uint64_t low);
void set_mask_count();
void set_mask_norm();
#endif
