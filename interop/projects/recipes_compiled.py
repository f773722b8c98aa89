"""Projects in Rust, Go, Java and C."""

import packages
from trial import Trial

CARGO_CONFIG = """
[source.crates-io]
replace-with = "mirror"

[source.mirror]
registry = "sparse+{url}/"
"""
# With `[workspace]`, cargo does not look for one in the folders above.
CARGO_MANIFEST = """
[workspace]

[package]
name = "project"
version = "1.0.0"
edition = "2021"

[dependencies]
alpha = "1"
"""


def rust_test(name: str) -> str:
    return (
        f'#[test]\nfn names() {{ assert_eq!([alpha::NAME, {name}::NAME], ["alpha", "{name}"]); }}\n'
    )


def cargo(trial: Trial) -> None:
    index = trial.mirror()
    packages.rust(index)
    user = trial.user
    user.write("~/.cargo/config.toml", CARGO_CONFIG.format(url=index.url))
    user.write("Cargo.toml", CARGO_MANIFEST)
    user.write("src/lib.rs", rust_test("alpha"))
    user.run("cargo build")
    user.commit("target")

    with trial.haft(index) as haft:
        with haft.offline(index):
            haft.test(passed=1)
        haft.bash("cargo add beta", shows="Adding beta")
        haft.build()
        haft.write("tests/beta.rs", rust_test("beta"))
        haft.test(passed=2)
        haft.commit("Cargo.lock", "Cargo.toml", "tests/beta.rs")
    with trial.haft() as haft:
        haft.bash("cargo add gamma", shows="Adding gamma")
        haft.write("tests/gamma.rs", rust_test("gamma"))
        haft.test(passed=3)


GO_LIBRARY = """
package project

import "example.com/alpha"

const First = alpha.Name
"""
GO_TEST_ALPHA = """
package project

import "testing"

func TestAlpha(t *testing.T) { if First != "alpha" { t.Fail() } }
"""
GO_TEST_BOTH = """
package project

import ("testing"; "example.com/beta")

func TestBoth(t *testing.T) { if First+beta.Name != "alphabeta" { t.Fail() } }
"""


def go(trial: Trial) -> None:
    index = trial.mirror()
    packages.go(index)
    user = trial.user
    user.run(f"go env -w GOPROXY={index.url} GOSUMDB=off")
    user.write("project.go", GO_LIBRARY)
    user.write("alpha_test.go", GO_TEST_ALPHA)
    user.run("go mod init example.com/project && go get example.com/alpha && go test")
    user.commit()

    with trial.haft(index) as haft:
        with haft.offline(index):
            haft.build()
            haft.test(passed=1)
        haft.bash("go get example.com/beta", shows="added example.com/beta v1.0.0")
        haft.bash("go run example.com/beta/cmd/beta", shows="beta ran")
        haft.write("both_test.go", GO_TEST_BOTH)
        haft.test(passed=2)
        haft.commit("both_test.go", "go.mod", "go.sum")
    with trial.haft() as haft:
        haft.bash("go get example.com/gamma && go run example.com/gamma/cmd/gamma", "gamma ran")


MAVEN_SETTINGS = """
<settings><mirrors>
  <mirror><id>mirror</id><mirrorOf>*</mirrorOf><url>{url}</url></mirror>
</mirrors></settings>
"""
# Debian has each plugin under the version that its Maven asks for by default. Its Surefire
# idles for ten seconds before a forked JVM ends, so the recipe forks only once.
POM = """
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId><artifactId>project</artifactId><version>1.0</version>
  <properties>
    <maven.compiler.source>11</maven.compiler.source>
    <maven.compiler.target>11</maven.compiler.target>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <forkCount>0</forkCount>
  </properties>
  <dependencies>
    <dependency>
      <groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version>
    </dependency>
    {alpha}
  </dependencies>
</project>
"""
JAVA_TEST = """
public class {title}Test {{
    @org.junit.Test public void names() {{
        org.junit.Assert.assertEquals("alpha{name}", Alpha.name() + {title}.name());
    }}
}}
"""


def dependency(name: str) -> str:
    artifact = f"<groupId>example</groupId><artifactId>{name}</artifactId><version>1.0</version>"
    return f"<dependency>{artifact}</dependency>"


def java_test(name: str) -> str:
    return JAVA_TEST.format(name=name, title=name.title())


def maven(trial: Trial) -> None:
    index = trial.mirror()
    packages.java(index)
    user = trial.user
    # Java takes the home folder from the account, and not from `HOME`.
    user.write(".mvn/jvm.config", f"-Duser.home={user.home}\n")
    user.write("~/.m2/settings.xml", MAVEN_SETTINGS.format(url=index.url))
    user.write("pom.xml", POM.format(alpha=dependency("alpha")))
    user.write("src/test/java/AlphaTest.java", java_test("alpha"))
    user.run("mvn --batch-mode test")
    user.commit("target")

    with trial.haft(index) as haft:
        with haft.offline(index):
            haft.test(passed=1)
        haft.edit("pom.xml", "<dependencies>", "<dependencies>" + dependency("beta"))
        haft.build()
        haft.write("src/test/java/BetaTest.java", java_test("beta"))
        haft.test(passed=2, command="mvn -B test -DforkCount=1")
        haft.commit("pom.xml", "src/test/java/BetaTest.java")
    with trial.haft() as haft:
        haft.edit("pom.xml", "<dependencies>", "<dependencies>" + dependency("gamma"))
        haft.write("src/test/java/GammaTest.java", java_test("gamma"))
        haft.test(passed=3)


CMAKE_LISTS = """
cmake_minimum_required(VERSION 3.20)
project(greeter C)
enable_testing()
add_executable(greet greet.c)
add_test(NAME runs COMMAND greet)
"""
CMAKE_TEST = """
add_test(NAME greets COMMAND greet)
set_tests_properties(greets PROPERTIES PASS_REGULAR_EXPRESSION Welcome)
"""


def cmake(trial: Trial) -> None:
    user = trial.user
    user.write("CMakeLists.txt", CMAKE_LISTS)
    user.write("greet.c", '#include <stdio.h>\nint main(void) { puts("Hello"); }\n')
    user.commit("build")

    with trial.haft() as haft:
        haft.build()
        haft.bash("build/greet", shows="Hello")
        haft.test(passed=1)
        haft.edit("greet.c", "Hello", "Welcome")
        haft.edit("CMakeLists.txt", "enable_testing()", "enable_testing()" + CMAKE_TEST)
        haft.test(passed=2)
        haft.commit("CMakeLists.txt", "greet.c")
