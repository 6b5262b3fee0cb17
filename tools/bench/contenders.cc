#include "tools/bench/contenders.h"

#include <cuda_runtime_api.h>
#include <heddle/heddle.h>

#include <stdexcept>

#include "tools/bench/compiled_kernels.h"

namespace {

void Check(cudaError_t result) {
  if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorString(result));
}

class Heddle : public Contender {
 public:
  explicit Heddle(const Workload &workload)
      : floats_(static_cast<size_t>(workload.rows()) * workload.floats) {
    std::string yaml = ToYaml(workload);
    heddle_graph *graph;
    heddle_machine *machine;
    Require(heddle_graph_parse(yaml.data(), yaml.size(), nullptr, &graph, &err_));
    Require(heddle_machine_open("0", nullptr, &machine, &err_));
    Require(heddle_compile(graph, machine, nullptr, &plan_, &err_));
    heddle_machine_destroy(machine);
    heddle_graph_destroy(graph);
    Require(heddle_exec_create(plan_, &exec_, &err_));
  }
  ~Heddle() override {
    heddle_exec_destroy(exec_);
    heddle_plan_destroy(plan_);
  }

  void Write(const std::vector<float> &rows) override {
    Require(heddle_write(exec_, 0, 0, rows.data(), floats_ * sizeof(float), &err_));
  }
  std::vector<float> Read() override {
    std::vector<float> rows(floats_);
    Require(heddle_read(exec_, 0, 0, rows.data(), floats_ * sizeof(float), &err_));
    return rows;
  }
  void Replay() override {
    heddle_ticket ticket;
    Require(heddle_launch(exec_, 0, nullptr, &ticket, &err_));
    Require(heddle_wait(exec_, ticket, HEDDLE_FOREVER, &err_));
  }

 private:
  void Require(heddle_status status) const {
    if (status != HEDDLE_OK) throw std::runtime_error(heddle_error_text(err_));
  }

  size_t floats_;
  heddle_error *err_ = nullptr;
  heddle_plan *plan_ = nullptr;
  heddle_exec *exec_ = nullptr;
};

// What the hand-written contenders share: memory, streams, and each task's launch, made ready.
class HandWritten : public Contender {
 public:
  HandWritten(const Workload &workload, int stream_count)
      : edges_(TrueEdges(workload)),
        streams_(stream_count),
        floats_(static_cast<size_t>(workload.rows()) * workload.floats),
        arguments_(workload.tasks.size()) {
    Check(cudaMalloc(reinterpret_cast<void **>(&rows_), floats_ * sizeof(float)));
    for (cudaStream_t &stream : streams_)
      Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    auto row = [&](size_t index) { return rows_ + index * workload.floats; };
    for (size_t t = 0; t < workload.tasks.size(); t++) {
      const Task &task = workload.tasks[t];
      Arguments &a = arguments_[t];
      a = {{row(task.target), row(task.sources[0]), row(task.sources[1]), row(task.sources[2])},
           task.bias,
           {&a.rows[0], &a.rows[1], &a.rows[2], &a.rows[3], &a.bias}};
      launches_.push_back({CompiledKernel(workload.kernel), dim3(workload.blocks()), dim3(256), 0,
                           a.pointers, nullptr});
    }
  }
  ~HandWritten() override {
    for (cudaStream_t stream : streams_) cudaStreamDestroy(stream);
    cudaFree(rows_);
  }

  void Write(const std::vector<float> &rows) override {
    Check(cudaMemcpy(rows_, rows.data(), floats_ * sizeof(float), cudaMemcpyDefault));
    Check(cudaDeviceSynchronize());
  }
  std::vector<float> Read() override {
    std::vector<float> rows(floats_);
    Check(cudaMemcpy(rows.data(), rows_, floats_ * sizeof(float), cudaMemcpyDefault));
    return rows;
  }

 protected:
  std::vector<std::vector<int>> edges_;
  std::vector<cudaStream_t> streams_;
  std::vector<cudaKernelNodeParams> launches_;

 private:
  struct Arguments {
    float *rows[4];
    float bias;
    void *pointers[5];
  };

  size_t floats_;
  float *rows_ = nullptr;
  std::vector<Arguments> arguments_;
};

class Streams : public HandWritten {
 public:
  Streams(const Workload &workload, int stream_count)
      : HandWritten(workload, stream_count), events_(launches_.size()) {
    for (size_t t = 0; t < edges_.size(); t++)
      for (int source : edges_[t])
        if (StreamOf(source) != StreamOf(t) && !events_[source])
          Check(cudaEventCreateWithFlags(&events_[source], cudaEventDisableTiming));
  }
  ~Streams() override {
    for (cudaEvent_t event : events_)
      if (event) cudaEventDestroy(event);
  }

  void Replay() override {
    for (size_t t = 0; t < launches_.size(); t++) {
      for (int source : edges_[t])
        if (StreamOf(source) != StreamOf(t))
          Check(cudaStreamWaitEvent(StreamOf(t), events_[source], 0));
      const cudaKernelNodeParams &launch = launches_[t];
      Check(cudaLaunchKernel(launch.func, launch.gridDim, launch.blockDim, launch.kernelParams, 0,
                             StreamOf(t)));
      if (events_[t]) Check(cudaEventRecord(events_[t], StreamOf(t)));
    }
    for (cudaStream_t stream : streams_) Check(cudaStreamSynchronize(stream));
  }

 private:
  cudaStream_t StreamOf(size_t task) const { return streams_[task % streams_.size()]; }

  std::vector<cudaEvent_t> events_;
};

class HandBuiltGraph : public HandWritten {
 public:
  explicit HandBuiltGraph(const Workload &workload) : HandWritten(workload, 1) {
    cudaGraph_t graph;
    Check(cudaGraphCreate(&graph, 0));
    std::vector<cudaGraphNode_t> nodes(launches_.size());
    for (size_t t = 0; t < nodes.size(); t++) {
      std::vector<cudaGraphNode_t> sources;
      for (int source : edges_[t]) sources.push_back(nodes[source]);
      Check(
          cudaGraphAddKernelNode(&nodes[t], graph, sources.data(), sources.size(), &launches_[t]));
    }
    Check(cudaGraphInstantiate(&exec_, graph, 0));
    Check(cudaGraphUpload(exec_, streams_[0]));
    Check(cudaGraphDestroy(graph));
  }
  ~HandBuiltGraph() override { cudaGraphExecDestroy(exec_); }

  void Replay() override {
    Check(cudaGraphLaunch(exec_, streams_[0]));
    Check(cudaStreamSynchronize(streams_[0]));
  }

 private:
  cudaGraphExec_t exec_ = nullptr;
};

}  // namespace

std::unique_ptr<Contender> WithHeddle(const Workload &workload) {
  return std::make_unique<Heddle>(workload);
}

std::unique_ptr<Contender> WithStreams(const Workload &workload, int stream_count) {
  return std::make_unique<Streams>(workload, stream_count);
}

std::unique_ptr<Contender> WithHandBuiltGraph(const Workload &workload) {
  return std::make_unique<HandBuiltGraph>(workload);
}

std::string GpuName() {
  cudaDeviceProp properties;
  Check(cudaGetDeviceProperties(&properties, 0));
  return properties.name;
}
