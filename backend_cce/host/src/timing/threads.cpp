#include "timing/threads.h"

#include "model/simt_calls.h"

namespace model::timing {

void ThreadAccesses::add(int thread, Line line, Sector sector) {
    Site& site = site_at(line);
    if (thread != site.thread) {
        // A return to an earlier thread follows a barrier or a warp operation.
        const bool is_same_pass = thread > site.thread && thread / simt::kWarpSize == site.thread / simt::kWarpSize;
        if (!is_same_pass) site.latest.clear();
        site.thread = thread;
        site.next = 0;
    }
    const size_t instruction = site.next++;
    if (instruction == site.latest.size()) {
        site.latest.push_back(sector);
        ++warp_accesses_;
    } else if (site.latest[instruction] == sector) {
        return;  // it goes with its neighbour's
    }
    site.latest[instruction] = sector;
    sectors_.push_back(sector);
}

ThreadAccesses::Site& ThreadAccesses::site_at(Line line) {
    for (Site& site : sites_) {
        if (site.line == line) return site;
    }
    return sites_.emplace_back(Site{line});
}

}  // namespace model::timing
