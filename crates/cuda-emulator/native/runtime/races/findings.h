// The check for races: its reports. Each pair of lines is told of once.
#pragma once

#include "shadow.h"

namespace emulator {

void report_race(Access earlier, Access later, const char* bytes);

// The later access is by this thread of the host.
void report_race_with_host(Access earlier, bool host_writes, const char* bytes,
                           const HostCalls& calls);

}  // namespace emulator
