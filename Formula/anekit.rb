# This repository is its own tap; see docs/install.md. The formula has been linted, but never run.
class Anekit < Formula
  desc "Run, train, explain and compile networks for Apple's Neural Engine"
  license "MIT"
  head "file://#{File.expand_path("..", __dir__)}", using: :git, branch: "main"

  depends_on "cmake" => :build
  depends_on "jansson"
  depends_on "pcre2"
  depends_on "utf8proc"

  def install
    system "cmake", "-S", ".", "-B", "build", "-DANEKIT_EXAMPLES=OFF", "-DANEKIT_WERROR=OFF",
           "-DANEKIT_MPI=OFF", *std_cmake_args
    system "cmake", "--build", "build"
    system "cmake", "--install", "build"
    bash_completion.install share/"bash-completion/completions/anekit"
  end

  test do
    system ENV.cc, doc/"examples/quickstart.c", "-I#{include}", "-L#{lib}", "-lanekit",
           "-o", "quickstart"
    assert_match "y = [9, 0]", shell_output("./quickstart")
    assert_match "anekit", shell_output("#{bin}/anekit --version")
  end
end
