#include "bpf/device_filter.hpp"

#include <cstddef>

namespace cgp::bpf {
namespace {

enum Register : uint8_t {
    scratch = BPF_REG_0,
    context = BPF_REG_1,
    device = BPF_REG_2, // major << 20 | minor
    request = BPF_REG_3,
    type = BPF_REG_4,
    access = BPF_REG_5 // what is left of an exception after its holes
};
constexpr uint32_t minor_bits = 20;
constexpr uint32_t minor_mask = (1U << minor_bits) - 1;

class Assembler {
public:
    void load(Register to, size_t offset) {
        emit(BPF_LDX | BPF_MEM | BPF_W, to, context, 0);
        code_.back().off = static_cast<int16_t>(offset);
    }
    void compute(int operation, Register to, uint32_t value) {
        emit(BPF_ALU | operation | BPF_K, to, scratch, value);
    }
    void combine(int operation, Register to, Register from) {
        emit(BPF_ALU | operation | BPF_X, to, from, 0);
    }
    // A forward jump; `land` gives it its target.
    size_t jump(int condition, Register on, uint32_t value) {
        emit(BPF_JMP | condition | BPF_K, on, scratch, value);
        return code_.size() - 1;
    }
    void land(const std::vector<size_t> &jumps) {
        for (const size_t at : jumps) {
            const size_t distance = code_.size() - at - 1;
            too_long_ = too_long_ || distance > INT16_MAX;
            code_[at].off = static_cast<int16_t>(distance);
        }
    }
    void finish(bool allow) {
        compute(BPF_MOV, scratch, allow ? 1 : 0);
        emit(BPF_JMP | BPF_EXIT, scratch, scratch, 0);
    }
    std::vector<bpf_insn> take() { return too_long_ ? std::vector<bpf_insn>() : std::move(code_); }

private:
    void emit(int code, Register to, Register from, uint32_t value) {
        code_.push_back({static_cast<uint8_t>(code), to, from, 0, static_cast<int32_t>(value)});
    }
    std::vector<bpf_insn> code_;
    bool too_long_ = false;
};

// Jumps if the device is not the rule's. The comparison is made on a copy, so that the verifier
// learns nothing of the device and its work stays linear in the number of rules.
size_t unless_device(Assembler &code, const Devices &rule) {
    const uint32_t mask = (rule.major == Devices::any ? 0 : ~minor_mask) |
                          (rule.minor == Devices::any ? 0 : minor_mask);
    code.combine(BPF_MOV, scratch, device);
    code.compute(BPF_XOR, scratch, (rule.major << minor_bits | (rule.minor & minor_mask)) & mask);
    if (mask != UINT32_MAX)
        code.compute(BPF_AND, scratch, mask);
    return code.jump(BPF_JNE, scratch, 0);
}

// Returns the jump that is taken when the exception applies.
size_t exception_applies(Assembler &code, const DeviceException &exception, bool allow_by_default) {
    std::vector<size_t> next{unless_device(code, exception.rule)};
    if (exception.holes.empty()) {
        code.combine(BPF_MOV, scratch, request);
        code.compute(BPF_AND, scratch,
                     allow_by_default ? exception.rule.access : ~exception.rule.access);
    } else {
        code.compute(BPF_MOV, access, exception.rule.access);
        for (const Devices &hole : exception.holes) {
            const size_t elsewhere = unless_device(code, hole);
            code.compute(BPF_AND, access, ~hole.access);
            code.land({elsewhere});
        }
        next.push_back(code.jump(BPF_JEQ, access, 0));
        code.combine(BPF_MOV, scratch, access);
        if (!allow_by_default)
            code.compute(BPF_XOR, scratch, UINT32_MAX);
        code.combine(BPF_AND, scratch, request);
    }
    // A denial applies if it shares a bit with the request; an allowance if it leaves none out.
    const size_t applies = code.jump(allow_by_default ? BPF_JNE : BPF_JEQ, scratch, 0);
    code.land(next);
    return applies;
}

} // namespace

std::vector<bpf_insn> device_filter(bool allow_by_default,
                                    const std::vector<DeviceException> &exceptions) {
    Assembler code;
    code.load(type, offsetof(bpf_cgroup_dev_ctx, access_type));
    code.combine(BPF_MOV, request, type);
    code.compute(BPF_RSH, request, 16);
    code.compute(BPF_AND, type, 0xffff);
    code.load(device, offsetof(bpf_cgroup_dev_ctx, major));
    code.compute(BPF_LSH, device, minor_bits);
    code.load(scratch, offsetof(bpf_cgroup_dev_ctx, minor));
    code.combine(BPF_OR, device, scratch);

    for (const bool block : {false, true}) {
        const size_t other_type =
            code.jump(BPF_JNE, type, block ? BPF_DEVCG_DEV_BLOCK : BPF_DEVCG_DEV_CHAR);
        std::vector<size_t> excepted;
        for (const auto &exception : exceptions)
            if (exception.block == block)
                excepted.push_back(exception_applies(code, exception, allow_by_default));
        code.finish(allow_by_default);
        // The verifier refuses code that nothing jumps to.
        if (!excepted.empty()) {
            code.land(excepted);
            code.finish(!allow_by_default);
        }
        code.land({other_type});
    }
    code.finish(false);
    return code.take();
}

} // namespace cgp::bpf
