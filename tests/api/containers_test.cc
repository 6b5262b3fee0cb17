// The arrays of .safetensors and .npz files, through the C API.
#include <filesystem>

#include "tests/support/session.h"

namespace test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr heddle_buffer_info kPair = {
    sizeof kPair, "pair", HEDDLE_STATE, HEDDLE_F32, {1, {2}}, 8, 0};

template <typename Call, typename... Args>
void Do(Call call, Args... args) {
  heddle_error *err;
  Check(call(args..., &err), &err);
}

void Save(const std::string &path, std::vector<float> pair) {
  Do(heddle_array_save, path.c_str(), &kPair, pair.data());
}

std::vector<double> Load(const std::string &path) {
  heddle_array *made;
  Do(heddle_array_load, path.c_str(), &made);
  Handle<heddle_array> array(made, heddle_array_destroy);
  heddle_buffer_info info = {
      sizeof info, "all", HEDDLE_INPUT, HEDDLE_F64, *heddle_array_shape(made), 8, 0};
  for (uint32_t axis = 0; axis < info.shape.rank; axis++) info.bytes *= info.shape.extents[axis];
  std::vector<double> values(info.bytes / sizeof(double));
  Do(heddle_array_convert, made, &info, values.data(), nullptr);
  return values;
}

Handle<heddle_output> CreateOutput(const std::string &path) {
  heddle_output *made;
  Do(heddle_output_create, path.c_str(), &made);
  return {made, heddle_output_destroy};
}

std::string GraphOf(const std::string &file) {
  return "heddle: 1\nstate: {s: {type: 'f32[2]', file: '" + file + "'}}\nnodes: []\n";
}

TEST(ArrayName, IsWhatFollowsAContainer) {
  EXPECT_STREQ(heddle_array_name("a#b/c.NPZ#d/e.npz#f"), "d/e.npz#f");
  EXPECT_STREQ(heddle_array_name("c.safetensors"), "");
  EXPECT_EQ(heddle_array_name("c.npy#d"), nullptr);
  EXPECT_EQ(heddle_array_name(nullptr), nullptr);
}

class Containers : public testing::TestWithParam<const char *> {
 protected:
  const std::string file = WriteFile(GetParam(), "");
};

TEST_P(Containers, SavedArraysAreLoadedByNameOrAsAStack) {
  const float values[] = {1, 2, 3, 4};
  const heddle_named_array arrays[] = {{"w0", &kPair, values}, {nullptr, &kPair, values + 2}};
  auto output = CreateOutput(file);
  Do(heddle_output_write_arrays, output.get(), arrays, 2);
  Do(heddle_output_commit, output.get(), nullptr);
  Save(file + "#w1", {5, 6});
  EXPECT_THAT(Load(file + "#pair"), ElementsAre(3, 4));
  EXPECT_THAT(Load(file + "#w{0}"), ElementsAre(1, 2, 5, 6));

  const heddle_named_array twice[] = {arrays[0], arrays[0]};
  EXPECT_THAT(FailureOf([&] { Do(heddle_output_write_arrays, output.get(), twice, 2); }).what(),
              HasSubstr("'w0' is given twice"));
  auto other = CreateOutput(file + ".npy");
  EXPECT_THAT(FailureOf([&] { Do(heddle_output_write_arrays, other.get(), arrays, 2); }).what(),
              HasSubstr("holds arrays by name"));
  EXPECT_THAT(FailureOf([&] { Do(heddle_file_save, (file + "#w0").c_str(), "text", 4); }).what(),
              HasSubstr("only an array"));
}

TEST_P(Containers, ACommitDoesNotLoseWhatAnotherWriterHasAdded) {
  const float values[] = {1, 2};
  auto output = CreateOutput(file + "#ours");
  Do(heddle_output_write_array, output.get(), &kPair, values);
  Save(file + "#theirs", {3, 4});
  EXPECT_EQ(heddle_output_commit(output.get(), nullptr, nullptr), HEDDLE_IO);
  Do(heddle_output_write_array, output.get(), &kPair, values);
  Do(heddle_output_commit, output.get(), nullptr);
  EXPECT_THAT(Load(file + "#ours"), ElementsAre(1, 2));
  EXPECT_THAT(Load(file + "#theirs"), ElementsAre(3, 4));
}

TEST_P(Containers, APlanKeepsAFileThatIsReplacedAndNoticesOneThatIsWrittenTo) {
  Save(file + "#w", {1, 2});
  Session replaced(GraphOf(file + "#w"));
  Save(file + "#w", {3, 4});
  EXPECT_THAT(replaced.Read<float>("s"), ElementsAre(1, 2));

  Session cut(GraphOf(file + "#w"));
  std::filesystem::resize_file(file, 10);
  Failure failure = FailureOf([&] { cut.exec(); });
  EXPECT_THAT(failure.what(), HasSubstr("has changed since its header was read"));
  EXPECT_EQ(failure.line, 2U);
}

TEST_P(Containers, AReplacementIsListedAndItsValuesIdentifyAStream) {
  heddle_graph *loaded;
  Do(heddle_graph_load, WriteFile("replaced.yaml", GraphOf("model.npz#w")).c_str(), &loaded);
  Handle<heddle_graph> graph(loaded, heddle_graph_destroy);
  auto machine = OpenMachine("cpu:1");
  const heddle_setting replacement = {"model.npz", file.c_str()};
  heddle_options options = {};
  options.size = sizeof options;
  options.files = &replacement;
  options.file_count = 1;
  auto fingerprint = [&](const char *name, std::vector<float> pair) {
    Save(file + name, std::move(pair));
    heddle_stream *made;
    Do(heddle_stream_create, graph.get(), machine.get(), &options, nullptr, &made);
    Handle<heddle_stream> stream(made, heddle_stream_destroy);
    heddle_file_info listed = {};
    listed.size = sizeof listed;
    Do(heddle_plan_file, heddle_stream_plan(made), 1, &listed);
    EXPECT_EQ(listed.path, file);
    EXPECT_STREQ(listed.array, "w");
    heddle_stream_info info = {};
    info.size = sizeof info;
    Do(heddle_stream_describe, made, &info);
    return info.fingerprint;
  };
  uint64_t first = fingerprint("#w", {1, 2});
  EXPECT_EQ(fingerprint("#other", {3, 4}), first);
  EXPECT_NE(fingerprint("#w", {1, 3}), first);
}

INSTANTIATE_TEST_SUITE_P(Formats, Containers, testing::Values("w.safetensors", "w.npz"));

}  // namespace
}  // namespace test
