#pragma once

#include "cpu/memory/recorder.hpp"

namespace cpu {

class Memory;

// A granule as it was at a fork. The child borrows it, and takes a copy when it touches that. It is the lender's own
// until the lender is about to change it, and leaves a copy behind.
class Loan {
public:
    Loan(const Memory& lender, Address granule, Recorder& recorder);
    Loan(const Loan&) = delete;
    ~Loan();

    static std::shared_ptr<const Loan> for_log(const std::shared_ptr<Loan>& loan);  // which counts its copy as history
    void read(Address start, std::span<u8> bytes) const;
    void read_whole(Granule& contents) const;
    void recall();

private:
    void count_copy(int change);
    void count_logs(int change);

    const Memory& lender_;  // which may be gone, once there is a copy
    Address granule_;
    Recorder& recorder_;
    std::unique_ptr<Granule> copy_;
    int logs_ = 0;
};

}  // namespace cpu
