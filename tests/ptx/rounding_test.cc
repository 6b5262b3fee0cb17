// PTX whose rounding is fixed, against the PTX that it was made from. A small evaluator runs both
// in arithmetic modulo 2^64, where it is exact whether or not a product and a sum are contracted.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <random>
#include <sstream>

extern "C" {
#include "engine/ptx/analyses.h"
}

namespace {

using testing::HasSubstr;
using testing::Not;
using Words = std::vector<std::string>;

std::string Fixed(const std::string &body, bool may_contract = true) {
  struct Job {
    std::string text;
    bool may_contract;
  } job = {".version 9.0 .target sm_90 .address_size 64 .entry k(.param .f32 p) {" + body + "}",
           may_contract};
  hd_arena_work fix = [](void *context, hd_arena *arena, hd_error *) {
    Job &own = *static_cast<Job *>(context);
    own.text = std::string(
        hd_ptx_fix_rounding(hd_ptx_parse(own.text.c_str(), arena), own.may_contract, arena));
    return HEDDLE_OK;
  };
  EXPECT_EQ(hd_arena_run(fix, &job, nullptr, nullptr), HEDDLE_OK);
  size_t start = job.text.find('{') + 1;
  return job.text.substr(start, job.text.size() - start - 1);
}

std::vector<Words> Statements(const std::string &body) {
  std::vector<Words> statements(1);
  std::string spaced;
  for (char c : body)
    spaced += c == ',' ? " " : c == ';' ? " ;" : c == ':' ? ": ;" : std::string(1, c);
  std::istringstream in(spaced);
  for (std::string word; in >> word;)
    if (word == ";")
      statements.emplace_back();
    else
      statements.back().push_back(word);
  statements.pop_back();
  return statements;
}

// What the body stores. A guard is true or false as `seed` has it, anew each time.
std::vector<uint64_t> Evaluate(const std::string &body, uint32_t seed) {
  std::vector<Words> code = Statements(body);
  std::map<std::string, uint64_t> registers;
  std::vector<uint64_t> stored;
  std::mt19937_64 random(seed);
  for (size_t at = 0; at < code.size(); at++) {
    Words s = code[at];
    if (s[0] == "@%p" && random() % 2) continue;
    if (s[0] == "@%p") s.erase(s.begin());
    std::string op = s[0].substr(0, s[0].find('.'));
    auto in = [&](size_t i) {
      return isdigit(s[i][0]) ? std::hash<std::string>()(s[i]) : registers[s[i]];
    };
    if (op == "bra") at = std::find(code.begin(), code.end(), Words{s[1] + ":"}) - code.begin();
    if (op == "st") stored.push_back(in(2));
    if (op == "ld") registers[s[1]] = random();
    if (op == "mov") registers[s[1]] = in(2);
    if (op == "neg") registers[s[1]] = -in(2);
    if (op == "mul") registers[s[1]] = in(2) * in(3);
    if (op == "add") registers[s[1]] = in(2) + in(3);
    if (op == "sub") registers[s[1]] = in(2) - in(3);
    if (op == "fma") registers[s[1]] = in(2) * in(3) + in(4);
  }
  return stored;
}

// With guards, loops, registers that are written twice, and products that go round a loop.
std::string RandomBody(uint32_t seed) {
  std::mt19937 random(seed);
  int count = 0;
  auto source = [&]() -> std::string {
    if (random() % 8 == 0) return "0f3F80000" + std::to_string(random() % 10);
    int back = static_cast<int>(random() % 4 ? random() % 3 : random() % 12 - 2);
    return "%f" + std::to_string(std::max(0, count - 1 - back));
  };
  std::string body;
  for (; count < 4; count++)
    body += std::string(count % 2 ? "ld.param" : "ld.global") + ".f32 %f" + std::to_string(count) +
            ", [p]; ";
  for (int i = 0, labels = 0; i < 30; i++) {
    static const char *const kOpcodes[] = {"mul", "mul", "mul", "add", "add",
                                           "sub", "sub", "neg", "mov"};
    std::string op = kOpcodes[random() % std::size(kOpcodes)], sources = source();
    if (op != "neg" && op != "mov") sources += ", " + source();
    int target = random() % 8 ? count++ : static_cast<int>(random() % count);
    body += random() % 12 ? "" : "@%p ";
    body += op + ".f32 %f" + std::to_string(target) + ", ";
    body += sources + "; ";
    if (random() % 5 == 0) body += "st.f32 [y], " + source() + "; ";
    if (random() % 12 == 0) body += "L" + std::to_string(labels++) + ": ";
    if (labels && random() % 12 == 0)
      body += "@%p bra L" + std::to_string(random() % labels) + "; ";
  }
  return body + "st.f32 [y], %f" + std::to_string(count - 1) + "; ";
}

TEST(FixedRounding, KeepsTheValuesOfRandomCodeAndLeavesNoChoice) {
  int contracted = 0;
  for (uint32_t seed = 0; seed < 2000; seed++) {
    std::string body = RandomBody(seed), fixed = Fixed(body);
    SCOPED_TRACE(testing::Message() << body << "\n" << fixed);
    ASSERT_EQ(Evaluate(fixed, seed), Evaluate(body, seed));
    for (const char *free : {"mul.f32", "add.f32", "sub.f32"})
      ASSERT_THAT(fixed, Not(HasSubstr(free)));
    ASSERT_EQ(Fixed(fixed), fixed);
    ASSERT_THAT(Fixed(body, false), Not(HasSubstr("fma")));
    contracted += fixed.find("fma") != std::string::npos;
  }
  EXPECT_GT(contracted, 1000);
}

TEST(FixedRounding, ContractsAProductOfAnArgumentThatIsSubtractedFrom) {
  EXPECT_THAT(Fixed("ld.param.f32 p, [p]; mul.f32 t, i, p; sub.f32 y, t, x;"),
              HasSubstr("fma.rn.f32 y,"));
}

TEST(FixedRounding, ContractsAcrossABranchOnlyWhereAFactorIsConstant) {
  EXPECT_THAT(Fixed("ld.param.f32 p, [p]; mul.f32 t, a, p; L: add.f32 y, y, t;"), HasSubstr("fma"));
  EXPECT_EQ(Fixed("mul.f32 t, a, b; L: add.f32 y, y, t;"),
            "mul.rn.f32 t, a, b; L: add.rn.f32 y, y, t;");
}

TEST(FixedRounding, ObeysWhatTheSourceSaysOfRounding) {
  for (const char *body :
       {"mul.rn.f32 t, a, b; add.f32 y, t, c;", "mul.f32 t, a, b; add.rz.f32 y, t, c;",
        "mul.sat.f32 t, a, b; add.f32 y, t, c;", "mul.ftz.f32 t, a, b; add.f32 y, t, c;",
        "mul.f32 t, a, b; add.f32 y, t, c; st.f32 [z], t;"})
    EXPECT_THAT(Fixed(body), Not(HasSubstr("fma"))) << body;
}

TEST(FixedRounding, LeavesIntegersAlone) {
  const char *body = "mul.lo.s32 t, a, b; add.s32 y, t, c;";
  EXPECT_EQ(Fixed(body), body);
}

}  // namespace
