// PTO's names for the vector core's registers.
#pragma once

namespace rule {

vector_s8 register_of(int8_t*);
vector_u8 register_of(uint8_t*);
vector_s16 register_of(int16_t*);
vector_u16 register_of(uint16_t*);
vector_s32 register_of(int32_t*);
vector_u32 register_of(uint32_t*);
vector_s64 register_of(int64_t*);
vector_u64 register_of(uint64_t*);
vector_f16 register_of(half*);
vector_bf16 register_of(bfloat16_t*);
vector_f32 register_of(float*);
vector_hif8 register_of(hifloat8_t*);
vector_f8e4m3 register_of(float8_e4m3_t*);
vector_f8e5m2 register_of(float8_e5m2_t*);
vector_f8e8m0 register_of(float8_e8m0_t*);
vector_f4e2m1x2 register_of(float4_e2m1x2_t*);
vector_f4e1m2x2 register_of(float4_e1m2x2_t*);

}  // namespace rule

namespace pto {

template <typename T>
struct RegTensor {
    using RegType = decltype(rule::register_of((T*)0));
    RegTensor();
    operator RegType&();
    RegType reg;
};

using MaskReg = vector_bool;
using UnalignReg = vector_align;
using AddrReg = vector_address;

}  // namespace pto
