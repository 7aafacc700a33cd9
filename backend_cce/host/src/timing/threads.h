// The accesses of a SIMT launch to global memory. Nothing else about threads has a published time.
#pragma once

#include "timing/recording.h"

namespace model::timing {

// Threads run one after another here, and 32 at once on the chip. So the k-th access that each lane of a warp
// makes at a line is taken for one instruction.
class ThreadAccesses {
public:
    void add(int thread, Line line, Sector sector);

    double cycles() const { return kWarpAccess * warp_accesses_ + kWarpSector * sectors_.size(); }
    std::vector<Sector>& sectors() { return sectors_; }

private:
    struct Site {
        Line line;
        int thread = -1;
        size_t next = 0;                  // how many accesses that thread has made here
        std::vector<Sector> latest = {};  // of each of the warp's instructions
    };

    Site& site_at(Line line);

    std::vector<Site> sites_;
    int64_t warp_accesses_ = 0;
    std::vector<Sector> sectors_;
};

}  // namespace model::timing
