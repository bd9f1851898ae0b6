<?xml version="1.0" encoding="UTF-8"?>
<!--
  The parent of the tests' Java projects. "mvn compile" here fails on any warning of Checkstyle or javac.
  In a project, it leaves bin/java/<project> with the classes and a class path of the jars, which it fetches.
-->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>odradek.test</groupId>
  <artifactId>parent</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <!-- Those that have source to check. -->
  <modules>
    <module>interop/java</module>
    <module>torture/java</module>
    <module>ecosystem/streams</module>
    <module>ecosystem/flink</module>
  </modules>

  <properties>
    <!-- The same as in test/kafka. -->
    <kafka.version>4.4.0</kafka.version>
    <log4j.version>2.25.5</log4j.version>

    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <maven.compiler.release>17</maven.compiler.release>
    <maven.resources.skip>true</maven.resources.skip>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.apache.logging.log4j</groupId>
      <artifactId>log4j-core</artifactId>
      <version>${log4j.version}</version>
      <scope>runtime</scope>
    </dependency>
    <dependency>
      <groupId>org.apache.logging.log4j</groupId>
      <artifactId>log4j-slf4j-impl</artifactId>
      <version>${log4j.version}</version>
      <scope>runtime</scope>
    </dependency>
  </dependencies>

  <build>
    <sourceDirectory>.</sourceDirectory>
    <!-- This property is the directory that has .mvn, whichever project is built. -->
    <directory>${maven.multiModuleProjectDirectory}/../bin/java/${project.artifactId}</directory>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.13.0</version>
        <configuration>
          <compilerArgs>
            <arg>-Xlint:all</arg>
            <arg>-Werror</arg>
          </compilerArgs>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-checkstyle-plugin</artifactId>
        <version>3.6.0</version>
        <!-- From here it reaches all source, and a test that builds its project need not wait for it. -->
        <inherited>false</inherited>
        <configuration>
          <excludes>**/node_modules/**</excludes>
          <configLocation>google_checks.xml</configLocation>
          <violationSeverity>warning</violationSeverity>
          <consoleOutput>true</consoleOutput>
        </configuration>
        <executions>
          <execution>
            <phase>compile</phase>
            <goals>
              <goal>check</goal>
            </goals>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>2.8</version>
        <executions>
          <execution>
            <phase>compile</phase>
            <goals>
              <goal>build-classpath</goal>
            </goals>
            <configuration>
              <outputFile>${project.build.directory}/classpath</outputFile>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
