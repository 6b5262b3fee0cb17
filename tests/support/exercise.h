// Runs graphs on the double through the public API, and judges what the double saw.
#ifndef TESTS_SUPPORT_EXERCISE_H
#define TESTS_SUPPORT_EXERCISE_H

#include "tests/cuda_double/cuda_double.h"
#include "tests/support/session.h"

namespace test {

constexpr heddle_capture kCaptures[] = {HEDDLE_CAPTURE_DEVICE, HEDDLE_CAPTURE_WHOLE,
                                        HEDDLE_CAPTURE_NONE};

// For all the double's GPUs.
Config OnGpus(heddle_capture capture = HEDDLE_CAPTURE_DEVICE);

// Expects no violation and no leak. Every exec must have been destroyed.
void ExpectClean(const CudaDouble &cuda);

// These make the copies, but the values mean nothing: the double runs no kernels. The first writes
// the inputs that have no value.
void WriteInputs(Session &session);
void ReadResults(Session &session);

struct KernelRun {
  OpId op;
  const hd_command *command;
};

// Matches the kernels in `history` with the steps of the session's setup and of that many replays,
// and gives each op the bytes that its step declares, at the addresses that it was launched with.
// Throws where they do not match.
std::vector<KernelRun> MatchKernels(History &history, const Session &session, int replays);

// Launches two replays at once and reads the results. Expects the plan's kernels, no race, no
// violation and no leak. Races are found from addresses alone, without the plan's edges.
void ExpectCleanRun(const Hardware &hardware, const std::string &yaml, const Config &config);

}  // namespace test

#endif
