//! The XML of a Makefile project, and of the filters that give its files their folders.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use cubuild_os::path_text;
use cuda_arch::escape;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::solution::{MARK, Project, Solution, identifier};
use super::target::{Configuration, is_header};

type Xml = Writer<Vec<u8>>;

/// The name of a property, and its value as MSBuild reads it.
type Property = (&'static str, String);

pub(super) fn project(solution: &Solution, project: &Project) -> String {
    let condition = |profile: &str| {
        format!("'$(Configuration)|$(Platform)'=='{profile}|{}'", solution.platform)
    };
    document(|xml| {
        group(xml, "ItemGroup", &[("Label", "ProjectConfigurations")], |xml| {
            solution.profiles.iter().try_for_each(|profile| {
                let pair = format!("{profile}|{}", solution.platform);
                let parts =
                    [("Configuration", profile.clone()), ("Platform", solution.platform.into())];
                properties(xml, "ProjectConfiguration", &[("Include", &pair)], &parts)
            })
        })?;
        let globals = [
            ("ProjectGuid", project.id.clone()),
            ("ProjectName", literal(&project.name)),
            ("Keyword", "MakeFileProj".to_owned()),
        ];
        properties(xml, "PropertyGroup", &[("Label", "Globals")], &globals)?;
        import(xml, "Microsoft.Cpp.Default.props")?;
        let kind = [
            ("ConfigurationType", "Makefile".to_owned()),
            ("PlatformToolset", "$(DefaultPlatformToolset)".to_owned()),
        ];
        for profile in &solution.profiles {
            let attributes = [("Condition", &*condition(profile)), ("Label", "Configuration")];
            properties(xml, "PropertyGroup", &attributes, &kind)?;
        }
        import(xml, "Microsoft.Cpp.props")?;
        for (profile, configuration) in &project.configurations {
            let all = [
                building(solution, configuration),
                intellisense(solution, configuration),
                debugging(solution, configuration),
            ];
            properties(xml, "PropertyGroup", &[("Condition", &condition(profile))], &all.concat())?;
        }
        group(xml, "ItemGroup", &[], |xml| {
            project.files.iter().try_for_each(|file| item(xml, solution, file, &[]))
        })?;
        import(xml, "Microsoft.Cpp.targets")
    })
}

pub(super) fn filters(solution: &Solution, project: &Project) -> String {
    // A file outside the project's root is in no folder.
    let folder_of = |file: &str| {
        let relative = Path::new(file).strip_prefix(&solution.root).ok()?;
        Some(path_text(relative.parent()?)).filter(|folder| !folder.is_empty())
    };
    let deepest: BTreeSet<String> =
        project.files.iter().filter_map(|file| folder_of(file)).collect();
    let with_parents = deepest.iter().flat_map(|folder| Path::new(folder).ancestors());
    let folders: BTreeSet<String> =
        with_parents.map(path_text).filter(|folder| !folder.is_empty()).collect();
    let name_of = |folder: &str| literal(&folder.replace('/', "\\"));
    document(|xml| {
        group(xml, "ItemGroup", &[], |xml| {
            for folder in &folders {
                let id = [("UniqueIdentifier", identifier(&[&project.id, folder]))];
                properties(xml, "Filter", &[("Include", &name_of(folder))], &id)?;
            }
            project.files.iter().try_for_each(|file| {
                let filter = folder_of(file).map(|folder| ("Filter", name_of(&folder)));
                item(xml, solution, file, filter.as_slice())
            })
        })
    })
}

fn building(solution: &Solution, configuration: &Configuration) -> Vec<Property> {
    let line = |words: &[String]| {
        let line = command_line(solution, &[&[solution.native(&words[0])], &words[1..]].concat());
        // MSBuild puts the line into a batch file.
        literal(&if solution.is_for_windows { line.replace('%', "%%") } else { line })
    };
    let (build, clean) = (line(&configuration.build), line(&configuration.clean));
    let logs = r"$(MSBuildProjectDirectory)\$(ProjectName).logs\$(Configuration)\";
    let mut all = vec![
        ("NMakeReBuildCommandLine", format!("{clean} && {build} --no-cache")),
        ("NMakeBuildCommandLine", build),
        ("NMakeCleanCommandLine", clean),
        // MSBuild makes both directories, and by default they would be those of cubuild's profiles.
        ("OutDir", logs.to_owned()),
        ("IntDir", logs.to_owned()),
    ];
    all.extend(
        configuration.output.iter().map(|file| ("NMakeOutput", literal(&solution.native(file)))),
    );
    all
}

fn intellisense(solution: &Solution, configuration: &Configuration) -> Vec<Property> {
    let parsing = &configuration.parsing;
    let mut all = vec![
        ("NMakePreprocessorDefinitions", list(parsing.defines.iter().cloned())),
        (
            "NMakeIncludeSearchPath",
            list(parsing.include_dirs.iter().map(|dir| solution.native(dir))),
        ),
        (
            "NMakeForcedIncludes",
            list(parsing.forced_includes.iter().map(|file| solution.native(file))),
        ),
    ];
    all.extend(
        parsing.standard.iter().map(|standard| ("AdditionalOptions", format!("/std:{standard}"))),
    );
    all
}

/// These are defaults. What the user sets in Visual Studio goes to a `.user` file, and wins.
fn debugging(solution: &Solution, configuration: &Configuration) -> Vec<Property> {
    let Some((launch, program)) = configuration.launch.as_ref().zip(configuration.output.as_ref())
    else {
        return Vec::new();
    };
    let dirs: String =
        launch.dll_dirs.iter().map(|dir| literal(&solution.native(dir)) + ";").collect();
    vec![
        ("DebuggerFlavor", "WindowsLocalDebugger".to_owned()),
        ("LocalDebuggerCommand", literal(&solution.native(program))),
        ("LocalDebuggerCommandArguments", literal(&command_line(solution, &launch.args))),
        ("LocalDebuggerWorkingDirectory", literal(&solution.native(&launch.dir))),
        ("LocalDebuggerEnvironment", format!("PATH={dirs}%PATH%")),
    ]
}

fn command_line(solution: &Solution, words: &[String]) -> String {
    let quote = if solution.is_for_windows { escape::windows } else { escape::posix };
    words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}

/// `text` without the characters to which MSBuild gives a meaning.
fn literal(text: &str) -> String {
    let escaped =
        |c: char| if "%$@';?*".contains(c) { format!("%{:02X}", c as u8) } else { c.into() };
    text.chars().map(escaped).collect()
}

fn list(texts: impl Iterator<Item = String>) -> String {
    texts.map(|text| literal(&text)).collect::<Vec<_>>().join(";")
}

fn document(content: impl FnOnce(&mut Xml) -> io::Result<()>) -> String {
    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 2);
    let namespace = "http://schemas.microsoft.com/developer/msbuild/2003";
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("utf-8"), None)))
        .and_then(|()| xml.write_event(Event::Comment(BytesText::new(&format!(" {MARK} ")))))
        .and_then(|()| {
            group(
                &mut xml,
                "Project",
                &[("DefaultTargets", "Build"), ("xmlns", namespace)],
                content,
            )
        })
        .expect("a vector takes all that is written to it");
    String::from_utf8_lossy(&xml.into_inner()).replace('\n', "\r\n") + "\r\n"
}

fn group(
    xml: &mut Xml,
    name: &str,
    attributes: &[(&str, &str)],
    content: impl FnOnce(&mut Xml) -> io::Result<()>,
) -> io::Result<()> {
    let element = xml.create_element(name).with_attributes(attributes.iter().copied());
    element.write_inner_content(content).map(drop)
}

/// An element whose children each hold one value.
fn properties(
    xml: &mut Xml,
    name: &str,
    attributes: &[(&str, &str)],
    all: &[Property],
) -> io::Result<()> {
    if all.is_empty() {
        return xml
            .create_element(name)
            .with_attributes(attributes.iter().copied())
            .write_empty()
            .map(drop);
    }
    group(xml, name, attributes, |xml| {
        all.iter().try_for_each(|(name, value)| {
            xml.create_element(*name).write_text_content(BytesText::new(value)).map(drop)
        })
    })
}

fn import(xml: &mut Xml, file: &str) -> io::Result<()> {
    properties(xml, "Import", &[("Project", &format!(r"$(VCTargetsPath)\{file}"))], &[])
}

/// A Makefile project compiles nothing itself. The kind of an item only tells IntelliSense to read it.
fn item(xml: &mut Xml, solution: &Solution, file: &str, metadata: &[Property]) -> io::Result<()> {
    let kind = if is_header(Path::new(file)) { "ClInclude" } else { "ClCompile" };
    properties(xml, kind, &[("Include", &literal(&solution.native(file)))], metadata)
}
